// Package coordinator starts a job's agents, replaces those that are lost, and owns the node table,
// which is the one record of the nodes' health.
package coordinator

// This file is the table's state. What starts agents and talks to them is behind the cluster interface.

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/wire"
)

const (
	// linger keeps a coordinator that has no agent left, for the launchers that ask what became of them.
	linger = 2 * time.Second
	// gatherChanges lets nodes that fail or recover together be dealt with together.
	gatherChanges = 50 * time.Millisecond
)

// cluster is the job's nodes.
type cluster interface {
	// facts tells which nodes the job has now. With errUnknown it returns the latest that it had.
	facts() (slurm.Facts, error)
	// addHosts is for a job over ssh, and returns all that it has then.
	addHosts(hosts []slurm.NodeAllocation) []slurm.NodeAllocation
	// ping calls an agent over a new connection, and if it answers keeps the link to it.
	ping(member *protocol.Member, link control) error
	// start starts agents on some of the job's nodes. It yields one result for each, and dismisses the agents that were not enrolled when done is called.
	start(nodes, job []slurm.NodeAllocation, limit time.Duration) (results <-chan started, done func())
	// enrol makes a new agent the node's, and fills in its address.
	enrol(member *protocol.Member, news protocol.Arrival, node slurm.NodeAllocation, ledgerHost string) (control, protocol.Enrolled, error)
	// answers tells whether the machine at an agent's address is there.
	answers(address string) bool
	// listens tells whether the agent itself is.
	listens(address string) bool
	// relay asks the agents of another coordinator.
	relay(rival *protocol.NodeTable, request protocol.TableRequest) (*protocol.NodeTable, error)
	// callBack links to an agent that wants to make a call, and serves that.
	callBack(member protocol.Member, source protocol.TableSource)
	// tellLedger is for a ledger on this host.
	tellLedger(protocol.Health)
}

// control is the link to an agent.
type control interface {
	Send(...any)
	Receive(any) error
	Close()
	OnDoubt(func())
}

type member struct {
	protocol.Member
	node     slurm.NodeAllocation
	link     control // may outlast Up, while the agent finishes its steps
	hasTable bool    // the agent may have kept a copy
	pause    time.Duration
}

func (m *member) isRunning() bool { return m.Status == protocol.Up || m.Status == protocol.Silent }

type coordinator struct {
	cluster cluster
	here    string
	ended   chan struct{}

	mutex     sync.Mutex
	changed   sync.Cond
	table     protocol.NodeTable  // without members
	snapshot  *protocol.NodeTable // with them, until the next change
	members   []*member
	byName    map[string]*member
	hardware  map[string]int
	holders   []*member              // those with hasTable
	counts    [protocol.Left + 1]int // of the members, by status
	recovered []*member              // that were Down and answer again
	ledgerDue bool                   // is about to be told of the nodes that are down
	doubting  bool                   // Slurm is being asked about silent nodes
	settled   bool                   // the first start is over
	failure   error                  // why there is no table
	rival     *protocol.NodeTable    // of the coordinator that this one has yielded to
	work      int                    // links, starts and callers
	idle      *time.Timer
	closed    bool
}

func newCoordinator(cluster cluster, here string, table protocol.NodeTable) *coordinator {
	c := &coordinator{cluster: cluster, here: here, table: table, ended: make(chan struct{}), byName: map[string]*member{}, hardware: map[string]int{}}
	c.changed.L, c.table.Generation = &c.mutex, uint64(time.Now().UnixNano())
	return c
}

// ask is the job's TableSource. It has no table once the coordinator is ending.
func (c *coordinator) ask(request protocol.TableRequest) (*protocol.NodeTable, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.answer(request)
}

func (c *coordinator) answer(request protocol.TableRequest) (*protocol.NodeTable, error) {
	for !c.settled {
		c.changed.Wait()
	}
	if c.serves() {
		for _, loss := range request.Lost {
			c.believe(loss)
		}
		c.restartLost()
	}
	if c.serves() && len(request.Hosts) > 0 {
		c.startNew(c.cluster.addHosts(request.Hosts))
	}
	for _, host := range request.Hosts {
		request.Lost = append(request.Lost, protocol.Loss{Node: host.Node})
	}
	for c.serves() && c.isUnproven() {
		c.changed.Wait()
	}
	for lost := request.Lost; len(lost) > 0 && c.serves(); {
		if m := c.byName[lost[0].Node]; m != nil && m.Status == protocol.Starting {
			c.changed.Wait()
		} else {
			lost = lost[1:]
		}
	}
	switch {
	case c.failure != nil || c.closed:
		return nil, c.failure
	case c.rival != nil:
		return c.relay(request)
	}
	return certified(c.current(), request.PublicKey)
}

// certified returns the table for a daemon with a key of its own, if there is one.
func certified(table *protocol.NodeTable, publicKey []byte) (_ *protocol.NodeTable, err error) {
	if publicKey == nil {
		return table, nil
	}
	other := *table
	other.Credential.Key = nil
	other.Credential.Certificate, err = table.Credential.Certify(publicKey)
	return &other, err
}

func (c *coordinator) current() *protocol.NodeTable {
	if c.snapshot == nil {
		c.snapshot = new(c.table)
		for _, m := range c.members {
			c.snapshot.Members = append(c.snapshot.Members, m.Member)
		}
	}
	return c.snapshot
}

// isUnproven tells that no agent is left to show that the job is still in the same run, and new ones are on their way.
func (c *coordinator) isUnproven() bool {
	return c.counts[protocol.Up] == 0 && c.counts[protocol.Starting] > 0 && !slices.ContainsFunc(c.members, func(m *member) bool { return m.link != nil })
}

func (c *coordinator) serves() bool { return c.failure == nil && c.rival == nil && !c.closed }

// believe takes a launcher's word, which may come before the link shows the same.
func (c *coordinator) believe(loss protocol.Loss) {
	if m := c.byName[loss.Node]; m != nil && m.Socket == loss.Socket && m.isRunning() {
		if loss.Silent {
			c.markSilent(m)
		} else {
			c.mark(m, protocol.Absent)
		}
	}
}

// mark and all that follows are called with the lock held. A change costs the same in a job of any size:
// agents fetch the table when a launcher wants it, and the ledger hears of many changes at once.
func (c *coordinator) mark(m *member, status protocol.Status) {
	wasUsable, wasSilent := m.Usable(), m.Status == protocol.Silent
	c.counts[m.Status]--
	c.counts[status]++
	m.Status = status
	slog.Debug("health", "node", m.Name, "status", status, "generation", c.table.Generation+1)
	c.noteChange()
	if m.Usable() != wasUsable || wasSilent || status == protocol.Silent || m.Name == c.table.Ledger.Name {
		c.ledgerSoon()
	}
}

func (c *coordinator) ledgerSoon() {
	if !c.ledgerDue {
		c.ledgerDue = true
		time.AfterFunc(gatherChanges, c.tellLedger)
	}
}

func (c *coordinator) noteChange() {
	c.table.Generation++
	for _, holder := range c.holders {
		holder.hasTable = false
		if holder.link != nil {
			holder.link.Send(&protocol.ControlRequest{Generation: c.table.Generation})
		}
	}
	c.snapshot, c.holders = nil, nil
	c.changed.Broadcast()
}

func (c *coordinator) tellLedger() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for !c.settled {
		c.changed.Wait()
	}
	c.ledgerDue = false
	if !c.serves() {
		return
	}
	health := c.current().Health()
	if host := c.byName[c.table.Ledger.Name]; host == nil {
		c.cluster.tellLedger(health)
	} else if host.link != nil {
		host.link.Send(&protocol.ControlRequest{Generation: health.Generation, Health: &health})
	}
}

// mostSessions keeps the table small, which every launcher reads. A session takes about 1 KB.
const mostSessions = 256

// adopt lists a new agent.
func (c *coordinator) adopt(m *member, found protocol.Member, link control, answer protocol.Enrolled) {
	if reason := m.node.Shortfall(answer.Hardware); reason != "" && len(c.table.Site.HandOver) == 0 {
		c.table.Site.HandOver = []string{reason}
	}
	if len(answer.PluginVariables) > len(c.table.Site.PluginVariables) {
		c.table.Site.PluginVariables = answer.PluginVariables
	}
	answer.Hardware.Name = ""
	key := string(codec.Encode(nil, &answer.Hardware))
	if _, known := c.hardware[key]; !known {
		c.hardware[key], c.table.Hardware = len(c.table.Hardware), append(slices.Clip(c.table.Hardware), answer.Hardware)
	}
	if answer.Ledger.Name == m.Name {
		c.table.Ledger = answer.Ledger
	}
	m.Address, m.Socket, m.Hardware, m.Trouble, m.link, m.pause = found.Address, found.Socket, c.hardware[key], "", link, 0
	if len(c.byName) <= mostSessions {
		m.Session = found.Session
	}
	c.mark(m, protocol.Up)
	c.inBackground(func() { c.follow(m, link) })
	link.OnDoubt(func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if m.link == link {
			c.markSilent(m)
		}
	})
}

// follow takes an agent's events until its link ends.
func (c *coordinator) follow(m *member, link control) {
	for {
		var event protocol.ControlEvent
		err := link.Receive(&event)
		c.mutex.Lock()
		if m.link == link {
			c.hear(m, event, err)
		}
		c.mutex.Unlock()
		if err != nil {
			link.Close()
			return
		}
	}
}

func (c *coordinator) hear(m *member, event protocol.ControlEvent, err error) {
	switch {
	case err != nil && wire.IsSilence(err) && m.isRunning():
		c.markDown(m, protocol.Loss{Node: m.Name, Silent: true}.String())
	case err != nil || event == protocol.Retired:
		if err != nil {
			m.link = nil
		}
		if m.isRunning() {
			c.mark(m, protocol.Absent)
			if c.byName[c.table.Ledger.Name] == nil && c.counts[protocol.Absent] == 1 {
				time.AfterFunc(promptAnswer, c.restartForNodes)
			}
		}
	default:
		caller := m.Member
		source := func(request protocol.TableRequest) (*protocol.NodeTable, error) { return c.askFor(m, request) }
		c.inBackground(func() { c.cluster.callBack(caller, source) })
	}
}

// askFor is ask for an agent, which keeps its copy until it is told of a change.
func (c *coordinator) askFor(m *member, request protocol.TableRequest) (*protocol.NodeTable, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	table, err := c.answer(request)
	if !m.hasTable {
		m.hasTable, c.holders = true, append(c.holders, m)
	}
	return table, err
}

// noteCancelled is told of each agent in a Slurm step that someone has cancelled.
func (c *coordinator) noteCancelled(agents []protocol.Arrival) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, cancelled := range agents {
		if m := c.byName[cancelled.Node]; m != nil {
			m.CancelledSocket = cancelled.Socket
		}
	}
	c.noteChange()
}

func (c *coordinator) hangUp(m *member) {
	if m.link != nil {
		m.link.Close()
		m.link = nil
	}
}

// inBackground does work that keeps the coordinator alive.
func (c *coordinator) inBackground(work func()) {
	c.work++
	if c.idle != nil {
		c.idle.Stop()
	}
	go func() {
		work()
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.work--
		if c.work == 0 {
			c.idle = time.AfterFunc(linger, c.endIfIdle)
		}
	}()
}

func (c *coordinator) endIfIdle() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.work == 0 {
		c.end()
	}
}

func (c *coordinator) end() {
	if !c.closed {
		c.closed = true
		close(c.ended)
		c.changed.Broadcast()
	}
}
