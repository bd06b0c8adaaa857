package coordinator

// This file starts agents: all of them at first, and later those that a launcher misses.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/wire"
)

const (
	// startLimit is next to none: srun waits for a slow prolog or controller, and gives up by the site's own limits.
	startLimit   = 24 * time.Hour
	restartLimit = 5 * time.Minute
	// promptAnswer is how long the nodes of a restart wait for each other, so as to share one srun.
	promptAnswer = 500 * time.Millisecond
	firstPause   = 2 * time.Second
	longestPause = 5 * time.Minute
	// lonersAtOnce spares the controller when a whole batch has to be started again node by node.
	lonersAtOnce = 16
)

// started is what became of one node of a start.
type started struct {
	node    string
	arrival protocol.Arrival
	err     error
	shared  bool // the command failed as a whole, perhaps for another node's sake
}

var (
	errNewRun  = errors.New("the job has been started anew")
	errUnknown = errors.New("the controller does not answer")
)

// startAll is the first start. No launcher gets a table before every node has been tried,
// and none at all if all have failed.
func (c *coordinator) startAll(facts slurm.Facts) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	batch := c.update(facts.Nodes)
	for _, name := range facts.Departed {
		c.member(name)
	}
	c.inBackground(func() {
		c.startAgents(batch, facts.Nodes, startLimit)
		c.mutex.Lock()
		defer c.mutex.Unlock()
		failed := slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool { return m.Hardware >= 0 })
		if c.serves() && len(failed) == len(c.members) {
			c.failure = fmt.Errorf("cannot start the job's agents: %s", failed[0].Trouble)
			for _, m := range c.members {
				c.hangUp(m)
			}
		}
		c.settled = true
		c.changed.Broadcast()
	})
}

// update makes the members the job's nodes, and returns those that are new.
func (c *coordinator) update(nodes []slurm.NodeAllocation) (added []*member) {
	inJob := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		m := c.member(node.Node)
		m.node, inJob[node.Node] = node, true
		if m.Status == protocol.Left {
			c.mark(m, protocol.Starting)
			added = append(added, m)
		}
	}
	for _, m := range c.members {
		if !inJob[m.Name] && m.Status != protocol.Left {
			c.leave(m)
		}
	}
	return added
}

// member adds a node that is not known yet, as one outside the job.
func (c *coordinator) member(name string) *member {
	if c.byName[name] == nil {
		m := &member{Member: protocol.Member{Name: name, Status: protocol.Left, Hardware: -1}}
		c.members, c.byName[name] = append(c.members, m), m
		c.counts[protocol.Left]++
	}
	return c.byName[name]
}

// leave has an agent that outlives its node's place in the job end its steps. It hangs up when it has.
func (c *coordinator) leave(m *member) {
	if m.link != nil && m.Status != protocol.Silent {
		m.link.Send(&protocol.ControlRequest{Dismissed: true})
	} else {
		c.hangUp(m)
	}
	c.mark(m, protocol.Left)
}

// startNew follows a change of the job's nodes. It is called with the lock held.
func (c *coordinator) startNew(nodes []slurm.NodeAllocation) {
	if added := c.update(nodes); len(added) > 0 {
		c.inBackground(func() { c.startAgents(added, nodes, restartLimit) })
	}
}

// restartForNodes is for a ledger on this host, which launchers on the nodes can reach, or ask for agents, only through an agent.
func (c *coordinator) restartForNodes() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.serves() {
		c.restartLost()
	}
}

// restartLost is called with the lock held.
func (c *coordinator) restartLost() {
	if c.counts[protocol.Absent] == 0 {
		return
	}
	var batch []*member
	for _, m := range c.members {
		if m.Status == protocol.Absent {
			c.mark(m, protocol.Starting)
			batch = append(batch, m)
		}
	}
	c.inBackground(func() { c.restart(batch) })
}

func (c *coordinator) restart(batch []*member) {
	facts, err := c.cluster.facts()
	if errors.Is(err, errUnknown) {
		err = nil
	}
	nodes := facts.Nodes
	c.mutex.Lock()
	switch {
	case errors.Is(err, errNewRun):
		c.end()
	case err != nil:
		c.failure = err
		c.noteChange()
	default:
		batch = slices.DeleteFunc(append(batch, c.update(nodes)...), func(m *member) bool { return m.Status == protocol.Left })
	}
	c.mutex.Unlock()
	if err != nil {
		return
	}
	var late sync.WaitGroup
	defer late.Wait()
	c.startAgents(c.promptOnes(batch, &late, func(m *member) { c.startAgents([]*member{m}, nodes, restartLimit) }), nodes, restartLimit)
}

// promptOnes returns the nodes that answer at once. srun gives up a whole step for one that does not.
func (c *coordinator) promptOnes(batch []*member, late *sync.WaitGroup, startLate func(*member)) (prompt []*member) {
	answered, closed := make(chan *member), make(chan struct{})
	defer close(closed)
	for _, m := range batch {
		late.Go(func() {
			if m.Address != "" && !c.cluster.answers(m.Address) {
				c.giveUp(m, m.Name+" does not answer")
				return
			}
			select {
			case answered <- m:
			case <-closed:
				startLate(m)
			}
		})
	}
	for deadline := time.After(promptAnswer); len(prompt) < len(batch); {
		select {
		case m := <-answered:
			prompt = append(prompt, m)
		case <-deadline:
			return prompt
		}
	}
	return prompt
}

// startAgents starts a batch with one command. If that fails as a whole, each node gets one of its own.
func (c *coordinator) startAgents(batch []*member, job []slurm.NodeAllocation, limit time.Duration) {
	if len(batch) == 0 {
		return
	}
	c.mutex.Lock()
	nodes, byName, first := make([]slurm.NodeAllocation, len(batch)), map[string]*member{}, !c.settled
	for index, m := range batch {
		nodes[index], byName[m.Name] = m.node, m
	}
	c.mutex.Unlock()
	results, done := c.cluster.start(nodes, job, limit)
	var enrolments, loners errgroup.Group
	enrolments.SetLimit(wire.HandshakesAtOnce)
	loners.SetLimit(lonersAtOnce)
	settle := func(result started) {
		m := byName[result.node]
		if result.err == nil {
			result.shared, result.err = true, c.enrol(m, result.arrival)
		}
		if errors.Is(result.err, syscall.EMFILE) && !first {
			c.makeWay()
		} else if result.err != nil && result.shared && len(batch) > 1 {
			loners.Go(func() error { c.startAgents([]*member{m}, job, restartLimit); return nil })
		} else if result.err != nil {
			c.giveUp(m, result.err.Error())
		}
	}
	if first {
		results = firstNodeFirst(results, batch, settle)
	}
	for result := range results {
		enrolments.Go(func() error { settle(result); return nil })
	}
	_ = enrolments.Wait()
	done()
	_ = loners.Wait()
}

// makeWay is for a coordinator that is held back by the hard limits of the step that started it. The next has another's.
func (c *coordinator) makeWay() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.end()
}

// firstNodeFirst settles one node before the others. It decides a race between coordinators, and remembers the ledger's host.
func firstNodeFirst(results <-chan started, batch []*member, settle func(started)) <-chan started {
	byName, rest := map[string]started{}, make(chan started, len(batch))
	defer close(rest)
	for result := range results {
		byName[result.node] = result
	}
	decided := false
	for _, m := range batch {
		if result := byName[m.Name]; !decided && result.err == nil {
			decided = true
			settle(result)
		} else {
			rest <- result
		}
	}
	return rest
}

func (c *coordinator) enrol(m *member, news protocol.Arrival) error {
	c.mutex.Lock()
	c.hangUp(m) // a predecessor gives up its rendezvous socket
	node, ledgerHost, wanted := m.node, c.table.Ledger.Name, c.serves() && m.Status != protocol.Left
	c.mutex.Unlock()
	if !wanted {
		return nil
	}
	found := protocol.Member{Name: m.Name, Socket: news.Socket}
	link, answer, err := c.cluster.enrol(&found, news, node, ledgerHost)
	if err != nil {
		return err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch {
	case answer.Rival != nil:
		answer.Rival.Credential.Key = c.table.Credential.Key
		c.yield(answer.Rival)
	case !c.settled && answer.Ledger.Name != ledgerHost:
		c.moveLedger(answer.Ledger.Name)
	}
	if c.serves() && m.Status != protocol.Left {
		c.adopt(m, found, link, answer)
	} else {
		link.Close()
	}
	return nil
}

// moveLedger follows the nodes' memory of an earlier coordinator.
func (c *coordinator) moveLedger(host string) {
	if c.byName[host] == nil && host != c.here {
		c.failure = fmt.Errorf("cannot reach the job's ledger, which is on %s and has no coordinator there just now; run a step on %s first", host, host)
	}
	c.table.Ledger = protocol.LedgerHost{Name: host}
}

func (c *coordinator) giveUp(m *member, trouble string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if m.Status != protocol.Left {
		c.markDown(m, trouble)
	}
}

// markDown tries the node again later, at longer and longer intervals. It stays Down until it has an agent.
func (c *coordinator) markDown(m *member, trouble string) {
	c.hangUp(m)
	m.Trouble, m.pause = trouble, min(cmp.Or(2*m.pause, firstPause), longestPause)
	c.mark(m, protocol.Down)
	time.AfterFunc(m.pause, func() { c.retry(m) })
}

// retry looks for the machine first, which costs the controller nothing.
func (c *coordinator) retry(m *member) {
	for {
		c.mutex.Lock()
		address, wanted := m.Address, c.serves() && m.Status == protocol.Down
		c.mutex.Unlock()
		if !wanted {
			return
		}
		if address == "" || c.cluster.answers(address) {
			break
		}
		time.Sleep(firstPause)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.recovered = append(c.recovered, m)
	if len(c.recovered) == 1 {
		time.AfterFunc(promptAnswer, c.restartRecovered)
	}
}

func (c *coordinator) restartRecovered() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	batch := c.recovered
	c.recovered = nil
	if c.serves() && c.work > 0 { // with no agent left, the next launcher starts afresh
		c.inBackground(func() { c.restart(batch) })
	}
}
