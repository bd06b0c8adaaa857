// Package lease is the executor for a farm that is too wide or too fast to book each item by itself.
// It books blocks: each is a part of one node, cut into slots, in which a worker on that node runs the items.
package lease

// This file is the pool of blocks, as the farm's scheduler sees it. Only Close blocks.

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/farm/attempt"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
	"glaunch/launcher/internal/sys/text"
	"glaunch/launcher/internal/sys/wire"
)

// Ledger is the job's.
type Ledger interface {
	ledger.Ledger
	ledger.Lessor
}

// Nodes is a part of step.Nodes.
type Nodes interface {
	Open(node string, service protocol.Service, request, reply any) (*wire.Link, error)
	CleanUp(key process.StepKey, nodes []string) error
}

// Config is a pool's setting. Its functions are called from any goroutine, and must not block.
type Config struct {
	Ledger     Ledger
	Nodes      Nodes
	Allocation engine.Allocation
	Setting    step.Setting
	Console    *text.Console
	Filler     *attempt.Filler
	Request    *step.Request    // of most items
	Resources  []engine.Request // of all
	Tasks      int
	Cost       Cost

	OnEnded    func([]attempt.Ended)
	OnRoom     func()             // Fill may find more of it
	OnRound    func(shutOut bool) // now and then; shutOut if other steps have left no room for any block
	OnNarrowed func(width int, cause string)
	OnFault    func(error) // also with nil
}

// Cost is what leases take of the launcher's descriptors and processes, as shares of them.
type Cost struct {
	Slot, Block float64
	MostSlots   int    // 0 for any number
	Limit       string // which would be reached first
}

// Demand is what the farm could use.
type Demand struct {
	Ready, Pending int      // items that can start now, and all that have yet to
	ListEnded      bool     // no more will become ready
	Endless        bool     // there are more than anybody has counted
	Queue          int      // items that may wait on the node for each slot, so that none waits for a round trip
	Avoid          []string // nodes
	Share          float64  // that the pool may take
	Alone          bool     // no item is an ordinary step
}

// Pool is a farm's blocks.
type Pool struct {
	Config
	starting     context.Context // ends with Stop
	cancelStarts context.CancelFunc
	needIDs      chan struct{}
	closing      chan struct{}
	background   sync.WaitGroup
	history      recorder
	warnOnce     sync.Once

	mutex    sync.Mutex
	demand   Demand
	blocks   map[*block]bool
	open     []*block // those that may have room for an item
	loads    map[string]*load
	slots    int
	share    float64
	spareIDs int // in stepIDs
	stepIDs  []idRange
	assigned bool // an item, since the last round
}

// load is the pool's use of one node.
type load struct {
	items   int
	most    int       // at once, if the node has run out of processes or descriptors
	retryAt time.Time // after a block could not be had there
}

type idRange struct{ next, end int }

// Suits tells whether a step on one node can run with nothing but its output going through the launcher.
func Suits(request *step.Request, tasks int) bool {
	c := &request.Components[0]
	return len(request.Components) == 1 && len(c.Request.HetGroups) == 0 &&
		c.MultiProg == nil && request.Prolog == "" && request.Epilog == "" && request.Immediate == nil &&
		!isLaunchersFile(c.Stdin.Among(tasks)) && c.Stdout.Rank < tasks && c.Stderr.Rank < tasks
}

func isLaunchersFile(route streams.Route) bool { return route.File != nil && !route.File.PerTask() }

// NewPool books nothing before Start.
func NewPool(config Config) *Pool {
	p := &Pool{Config: config, needIDs: make(chan struct{}, 1), closing: make(chan struct{}), blocks: map[*block]bool{}, loads: map[string]*load{}}
	p.starting, p.cancelStarts = context.WithCancel(context.Background())
	p.history.Pool, p.history.job = p, ledger.JobLabel(&p.Allocation)
	return p
}

// Start begins to take blocks.
func (p *Pool) Start() {
	p.background.Go(newRounds(p).run)
	p.background.Go(p.history.run)
}

// Want replaces the demand.
func (p *Pool) Want(demand Demand) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.demand = demand
}

// Fill gives the open blocks the attempts that next returns for their nodes, with one message for each.
func (p *Pool) Fill(next func(node string) *attempt.Attempt) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for at := 0; at < len(p.open) && p.demand.Ready > 0; {
		b := p.open[at]
		p.fill(b, next)
		if 2*p.spareIDs < p.stepIDsWanted() {
			select {
			case p.needIDs <- struct{}{}:
			default:
			}
		}
		if p.spareIDs == 0 {
			return
		}
		b.listed = p.roomIn(b) > 0
		if b.listed {
			at++
		} else {
			p.open[at] = p.open[0]
			p.open = p.open[1:]
		}
	}
}

func (p *Pool) fill(b *block, next func(string) *attempt.Attempt) {
	var batch request
	for room := min(p.roomIn(b), p.spareIDs); room > 0; room-- {
		a := next(b.name)
		if a == nil {
			break
		}
		given := assignment{*a, p.takeStepID()}
		if a.Request == p.Request {
			given.Request = nil
		}
		b.running[given.StepID] = &leased{Attempt: a, start: time.Now()}
		b.items, b.load.items, p.demand.Ready, p.demand.Pending = b.items+1, b.load.items+1, p.demand.Ready-1, p.demand.Pending-1
		batch.Items, p.assigned = append(batch.Items, given), true
	}
	if len(batch.Items) > 0 {
		b.stream.Send(&batch)
	}
}

func (p *Pool) takeStepID() int {
	ids := &p.stepIDs[0]
	id := ids.next
	ids.next, p.spareIDs = id+1, p.spareIDs-1
	if ids.next == ids.end {
		p.stepIDs = p.stepIDs[1:]
	}
	return id
}

func (p *Pool) stepIDsWanted() int { return min(p.demand.Ready, max(p.slots, process.MostMembers)) }

// roomIn counts the items that a block can take.
func (p *Pool) roomIn(b *block) int {
	switch {
	case b.stream == nil || b.recalled || slices.Contains(p.demand.Avoid, b.name):
		return 0
	case b.load.most > 0:
		return min(b.slots-b.items, b.load.most-b.load.items)
	case b.stuck:
		return b.slots - b.items
	}
	return b.slots*(1+min(p.demand.Queue, p.demand.Ready/max(p.slots, 1)/2)) - b.items
}

func (p *Pool) reopen(b *block) {
	if !b.listed {
		b.listed, p.open = true, append(p.open, b)
	}
}

func (p *Pool) loadOf(node string) *load {
	if p.loads[node] == nil {
		p.loads[node] = &load{}
	}
	return p.loads[node]
}

// HasBlock tells whether one is on a node that suits.
func (p *Pool) HasBlock(suits func(node string) bool) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for b := range p.blocks {
		if suits(b.name) {
			return true
		}
	}
	return false
}

// Share is what the blocks take of the launcher's limits.
func (p *Pool) Share() float64 {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.share
}

// Narrow makes do with fewer items on a node on which one could not start, and reports false if it ran alone.
func (p *Pool) Narrow(node string) (width int, ok bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	l, slots := p.loadOf(node), 0
	for b := range p.blocks {
		if b.load == l {
			slots += b.slots
		}
	}
	width, ok = max(min(l.items, slots)*3/4, 1), l.most == 0 || l.items > 1
	l.most = min(width, cmp.Or(l.most, width))
	return l.most, ok
}

// Signal passes a signal to all running items.
func (p *Pool) Signal(signal protocol.Signal) { p.sendAll(request{Signal: &signal}) }

// Stop has the workers hand back their queues. The rounds then return the slots as they fall idle.
func (p *Pool) Stop() {
	p.cancelStarts()
	p.sendAll(request{Stop: true})
}

func (p *Pool) sendAll(given request) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for b := range p.blocks {
		if b.stream != nil {
			b.stream.Send(&given)
		}
	}
}

// Close returns all blocks, and completes the history. No item may be running.
func (p *Pool) Close() {
	p.cancelStarts()
	close(p.closing)
	p.mutex.Lock()
	for b := range p.blocks {
		if b.stream != nil {
			b.link.Close()
		}
	}
	p.mutex.Unlock()
	p.background.Wait()
}
