package farm

import (
	"context"
	"errors"
	"slices"
	"sync"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/protocol"
)

// fakeLedger keeps bookings in memory. A waiter claims its nodes in the idle job, and later steps keep off those.
type fakeLedger struct {
	ledger.Ledger // for the calls that no farm makes
	announced     []int

	mutex    sync.Mutex
	changed  chan struct{}
	onNode   map[string]map[int]engine.Holding
	nodesOf  map[int][]string
	waiters  []*[]string
	nextID   int
	nextNode int
	records  int
	leases   int
}

func newFakeLedger() *fakeLedger {
	return &fakeLedger{changed: make(chan struct{}), onNode: map[string]map[int]engine.Holding{}, nodesOf: map[int][]string{}}
}

func (l *fakeLedger) Book(ctx context.Context, wanted protocol.BookingRequest, _ func(string)) (protocol.Booking, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	claim := new([]string)
	defer l.leaveQueue(claim)
	for {
		plan, err := engine.Place(wanted.Allocation, wanted.Requests, l.usage(wanted.Allocation, claim))
		if err == nil {
			return l.grant(plan, wanted.Lease), nil
		}
		if !errors.Is(err, engine.ErrBusy) || wanted.Patience != nil {
			return protocol.Booking{}, err
		}
		if *claim == nil {
			for _, placed := range must(engine.Place(wanted.Allocation, wanted.Requests, engine.Usage{})).Nodes {
				*claim = append(*claim, placed.Node)
			}
			l.waiters = append(l.waiters, claim)
		}
		if err := l.await(ctx); err != nil {
			return protocol.Booking{}, err
		}
	}
}

func (l *fakeLedger) await(ctx context.Context) error {
	changed := l.changed
	l.mutex.Unlock()
	defer l.mutex.Lock()
	select {
	case <-changed:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (l *fakeLedger) leaveQueue(claim *[]string) {
	if at := slices.Index(l.waiters, claim); at >= 0 {
		l.waiters = slices.Delete(l.waiters, at, at+1)
		l.change()
	}
}

func (l *fakeLedger) change() {
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *fakeLedger) usage(job engine.Allocation, own *[]string) engine.Usage {
	usage, ahead := engine.Usage{NextNode: l.nextNode % len(job.Nodes)}, l.waiters
	if at := slices.Index(ahead, own); at >= 0 {
		ahead = ahead[:at]
	}
	for _, n := range job.Nodes {
		for _, holding := range l.onNode[n.Name] {
			usage.Held = append(usage.Held, holding)
		}
		if slices.ContainsFunc(ahead, func(claim *[]string) bool { return slices.Contains(*claim, n.Name) }) {
			usage.Held = append(usage.Held, engine.Holding{Node: n.Name, CPUs: n.CPUs})
		}
	}
	return usage
}

func (l *fakeLedger) grant(plan engine.Plan, lease bool) protocol.Booking {
	id := l.nextID
	if l.nextID, l.nextNode = id+1, plan.NextNode; lease {
		l.leases++
	}
	for _, placed := range plan.Nodes {
		if l.onNode[placed.Node] == nil {
			l.onNode[placed.Node] = map[int]engine.Holding{}
		}
		l.onNode[placed.Node][id], l.nodesOf[id] = placed.Holding, append(l.nodesOf[id], placed.Node)
	}
	return protocol.Booking{StepID: id, Plan: plan}
}

func (l *fakeLedger) Release(stepID int, _ protocol.Outcome) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, name := range l.nodesOf[stepID] {
		delete(l.onNode[name], stepID)
	}
	delete(l.nodesOf, stepID)
	l.change()
	return nil
}

func (l *fakeLedger) Usage() (usage engine.Usage, err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, holdings := range l.onNode {
		for _, holding := range holdings {
			usage.Held = append(usage.Held, holding)
		}
	}
	return usage, nil
}

func (l *fakeLedger) Shrink(stepID int, keep engine.Holding) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.onNode[keep.Node][stepID] = keep
	l.change()
	return nil
}

func (l *fakeLedger) ReserveStepIDs(count int) (first int, err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.nextID += count
	return l.nextID - count, nil
}

func (l *fakeLedger) Remember(records []history.Record, _ string) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.records += len(records)
	return nil
}

func (l *fakeLedger) Wanted() (nodes []string, err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, claim := range l.waiters {
		nodes = append(nodes, *claim...)
	}
	return nodes, nil
}

func (l *fakeLedger) Announce(farm ledger.Farm) error {
	l.announced = append(l.announced, farm.Items)
	return nil
}

func (l *fakeLedger) Listen(int, func(protocol.Signal)) error { return nil }
