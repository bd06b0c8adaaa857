// Package coordinator starts a job's agents, keeps the roster of them, and replaces those that are lost.
package coordinator

// This file is the roster's state. What starts agents and talks to them is behind the cluster interface.

import (
	"slices"
	"sync"
	"time"

	"glaunch/launcher/internal/agent"
	"glaunch/launcher/internal/cluster/slurm"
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
	// nodes returns those that the job has now.
	nodes() ([]slurm.NodeAllocation, error)
	// start starts agents on some of the job's nodes. It yields one result for each, and dismisses the agents that were not enrolled when done is called.
	start(nodes, job []slurm.NodeAllocation, limit time.Duration) (results <-chan started, done func())
	// enrol makes a new agent the node's, and fills in its address.
	enrol(member *agent.Member, news agent.Arrival, node slurm.NodeAllocation, home string) (control, agent.Enrolled, error)
	// answers tells whether the machine at an agent's address is there.
	answers(address string) bool
	// listens tells whether the agent itself is.
	listens(address string) bool
	// relay asks the agents of another coordinator.
	relay(rival *agent.Roster, query agent.Query) (*agent.Roster, error)
	// serveLedger dials back to an agent that has a caller for it, and returns when that has gone.
	serveLedger(member agent.Member)
	// noteUnusable tells the ledger, if this host has it.
	noteUnusable(nodes []string)
}

// control is the link to an agent.
type control interface {
	Send(...any)
	Receive(any) error
	Close()
}

type member struct {
	agent.Member
	node      slurm.NodeAllocation
	link      control // may outlast Up, while the agent finishes its steps
	hasRoster bool    // the agent may have kept a copy
	pause     time.Duration
}

type coordinator struct {
	cluster cluster
	here    string
	ended   chan struct{}

	mutex     sync.Mutex
	changed   sync.Cond
	roster    agent.Roster  // without members
	snapshot  *agent.Roster // with them, until the next change
	members   []*member
	byName    map[string]*member
	hardware  map[string]int
	holders   []*member           // those with hasRoster
	counts    [agent.Left + 1]int // of the members, by status
	recovered []*member           // that were Down and answer again
	ledgerDue bool                // is about to be told of the nodes that are down
	settled   bool                // the first start is over
	failure   error               // why there is no roster
	rival     *agent.Roster       // of the coordinator that this one has yielded to
	work      int                 // links, starts and callers
	idle      *time.Timer
	closed    bool
}

func newCoordinator(cluster cluster, here string, roster agent.Roster) *coordinator {
	c := &coordinator{cluster: cluster, here: here, roster: roster, ended: make(chan struct{}), byName: map[string]*member{}, hardware: map[string]int{}}
	c.changed.L = &c.mutex
	return c
}

// ask is the job's Directory. It has no roster once the coordinator is ending.
func (c *coordinator) ask(query agent.Query) (*agent.Roster, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.answer(query)
}

func (c *coordinator) answer(query agent.Query) (*agent.Roster, error) {
	for !c.settled {
		c.changed.Wait()
	}
	if c.serves() {
		for _, loss := range query.Lost {
			c.believe(loss)
		}
		c.restartLost()
	}
	for c.serves() && c.isUnproven() {
		c.changed.Wait()
	}
	for lost := query.Lost; len(lost) > 0 && c.serves(); {
		if m := c.byName[lost[0].Node]; m != nil && m.Status == agent.Starting {
			c.changed.Wait()
		} else {
			lost = lost[1:]
		}
	}
	switch {
	case c.failure != nil || c.closed:
		return nil, c.failure
	case c.rival != nil:
		return c.relay(query)
	}
	return c.current(), nil
}

func (c *coordinator) current() *agent.Roster {
	if c.snapshot == nil {
		c.snapshot = new(c.roster)
		for _, m := range c.members {
			c.snapshot.Members = append(c.snapshot.Members, m.Member)
		}
	}
	return c.snapshot
}

// isUnproven tells that no agent is left to show that the job is still in the same run, and new ones are on their way.
func (c *coordinator) isUnproven() bool {
	return c.counts[agent.Up] == 0 && c.counts[agent.Starting] > 0 && !slices.ContainsFunc(c.members, func(m *member) bool { return m.link != nil })
}

func (c *coordinator) serves() bool { return c.failure == nil && c.rival == nil && !c.closed }

// believe takes a launcher's word, which may come before the link shows the same.
func (c *coordinator) believe(loss agent.Loss) {
	if m := c.byName[loss.Node]; m != nil && m.Socket == loss.Socket && m.Status == agent.Up {
		if loss.Silent {
			c.markDown(m, agent.LossOf(m.Name, wire.ErrSilence))
		} else {
			c.mark(m, agent.Absent)
		}
	}
}

// mark and all that follows are called with the lock held. A change costs the same in a job of any size:
// agents fetch the roster when a launcher wants it, and the ledger hears of many changes at once.
func (c *coordinator) mark(m *member, status agent.Status) {
	wasUsable := m.Usable()
	c.counts[m.Status]--
	c.counts[status]++
	m.Status = status
	c.noteChange()
	if (m.Usable() != wasUsable || m.Name == c.roster.Home.Host) && !c.ledgerDue {
		c.ledgerDue = true
		time.AfterFunc(gatherChanges, c.tellLedger)
	}
}

func (c *coordinator) noteChange() {
	for _, holder := range c.holders {
		if holder.hasRoster = false; holder.link != nil {
			holder.link.Send(&agent.Directive{Stale: true})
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
	if c.ledgerDue = false; !c.serves() {
		return
	}
	unusable := c.current().Unusable()
	if home := c.byName[c.roster.Home.Host]; home == nil {
		c.cluster.noteUnusable(unusable)
	} else if home.link != nil {
		home.link.Send(&agent.Directive{Unusable: &unusable})
	}
}

// adopt lists a new agent.
func (c *coordinator) adopt(m *member, found agent.Member, link control, answer agent.Enrolled) {
	if reason := m.node.Shortfall(answer.Hardware); reason != "" && len(c.roster.Site.HandOver) == 0 {
		c.roster.Site.HandOver = []string{reason}
	}
	answer.Hardware.Name = ""
	key := string(codec.Encode(nil, &answer.Hardware))
	if _, known := c.hardware[key]; !known {
		c.hardware[key], c.roster.Hardware = len(c.roster.Hardware), append(slices.Clip(c.roster.Hardware), answer.Hardware)
	}
	if answer.Home.Host == m.Name {
		c.roster.Home = answer.Home
	}
	m.Address, m.Socket, m.Hardware, m.Trouble, m.link, m.pause = found.Address, found.Socket, c.hardware[key], "", link, 0
	c.mark(m, agent.Up)
	c.inBackground(func() { c.follow(m, link) })
}

// follow takes an agent's notices until its link ends.
func (c *coordinator) follow(m *member, link control) {
	for {
		var news agent.Notice
		err := link.Receive(&news)
		c.mutex.Lock()
		if m.link == link {
			c.hear(m, news, err)
		}
		if c.mutex.Unlock(); err != nil {
			link.Close()
			return
		}
	}
}

func (c *coordinator) hear(m *member, news agent.Notice, err error) {
	switch link := m.link; {
	case err != nil && wire.IsSilence(err) && m.Status == agent.Up:
		c.markDown(m, agent.LossOf(m.Name, err))
	case err != nil || news.Retired:
		if err != nil {
			m.link = nil
		}
		if m.Status == agent.Up {
			c.mark(m, agent.Absent)
			if c.byName[c.roster.Home.Host] == nil && c.counts[agent.Absent] == 1 {
				time.AfterFunc(promptAnswer, c.restartForNodes)
			}
		}
	case news.Caller:
		caller := m.Member
		c.inBackground(func() { c.cluster.serveLedger(caller) })
	case news.Query != nil:
		c.inBackground(func() {
			c.mutex.Lock()
			defer c.mutex.Unlock()
			answer := agent.AnswerOf(c.answer(*news.Query))
			if link.Send(&agent.Directive{Answer: &answer, ID: news.ID}); !m.hasRoster {
				m.hasRoster, c.holders = true, append(c.holders, m)
			}
		})
	}
}

// noteCancelled is told of each agent in a Slurm step that someone has cancelled.
func (c *coordinator) noteCancelled(agents []agent.Arrival) {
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
	if c.work++; c.idle != nil {
		c.idle.Stop()
	}
	go func() {
		work()
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if c.work--; c.work == 0 {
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
