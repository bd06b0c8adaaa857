package queue

// This file adds and removes steps, and keeps the summary and the indexes in line with them.

import (
	"iter"
	"math"
	"slices"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

// Stage is how far a step has come.
type Stage int

// The stages.
const (
	Queued  Stage = iota
	Granted       // while it slept; its launcher has yet to collect the plan
	Running
	Refused
)

// Entry is a step.
type Entry struct {
	ID          int
	Stage       Stage
	Owner       Owner
	Key, Parent process.StepKey
	Label       []byte // encoded, since few changes need it

	Wakeup   Address // its launcher's until the step runs
	Ahead    bool    // of the steps that were never booked
	Demand   uint64
	Notified bool // and has not polled since

	Holdings []engine.Holding
	Overlap  bool
	Signals  []ledger.Delivery
	Listener Address // for signals

	Refusal *protocol.Error
}

// Owner is the process that answers for a step.
type Owner struct {
	Token   int // held while it has a running step
	PID     int
	Ticket  ledger.Ticket // if it acts for a remote launcher
	Expires int64         // in Unix nanoseconds: when that launcher, once out of touch, counts as dead
}

func (e *Entry) isRemote() bool { return e.Owner.Ticket.Client != 0 }
func (e *Entry) holds() bool    { return e.Stage == Granted || e.Stage == Running }

// place orders the queue.
func (e *Entry) place() uint64 {
	if e.Ahead {
		return uint64(e.ID)
	}
	return uint64(e.ID) + math.MaxInt64
}

func (e *Entry) recordKey() Key {
	switch e.Stage {
	case Queued:
		return Key{Table: waiterTable, ID: e.place()}
	case Refused:
		return idKey(refusedTable, e.ID)
	}
	return idKey(holderTable, e.ID)
}

func (e *Entry) keyIndex() Key      { return Key{keyTable, uint64(e.Key), uint64(e.ID)} }
func ticketKey(t ledger.Ticket) Key { return Key{ticketTable, t.Client, t.Call} }

func (q *Queue) holders() iter.Seq[*Entry] { return scan[Entry](q, holderTable, 0) }

// find returns a step at any stage, or nil.
func (q *Queue) find(id int) *Entry {
	for _, e := range []Entry{{ID: id, Stage: Running}, {ID: id}, {ID: id, Ahead: true}, {ID: id, Stage: Refused}} {
		if id >= 0 && q.get(e.recordKey(), &e) {
			return &e
		}
	}
	return nil
}

// findOwn returns nil for a step that has ended, or whose owner has another token.
func (q *Queue) findOwn(token, id int) *Entry {
	if e := q.find(id); e != nil && e.Owner.Token == token {
		return e
	}
	return nil
}

// save is for changes that leave the stage, the holdings and the ticket as they are.
func (q *Queue) save(e *Entry) { q.put(e.recordKey(), e) }

// add enters a step. A waiter comes through enqueue.
func (q *Queue) add(e *Entry) {
	q.save(e)
	if e.isRemote() {
		q.put(ticketKey(e.Owner.Ticket), &e.ID)
	}
	if !e.holds() {
		return
	}
	q.Holders++
	q.headIsStale = true
	if e.Key != 0 {
		q.records.Put(e.keyIndex(), nil)
	}
	q.occupy(e)
}

// remove undoes add or enqueue.
func (q *Queue) remove(e *Entry) {
	q.records.Delete(e.recordKey())
	if e.isRemote() {
		q.records.Delete(ticketKey(e.Owner.Ticket))
	}
	if e.Stage == Queued {
		q.dequeue(e)
	}
	if !e.holds() {
		return
	}
	q.Holders--
	q.records.Delete(e.keyIndex())
	if e.Stage == Granted || e.isRemote() {
		q.records.Delete(idKey(planTable, e.ID))
	}
	q.vacate(e)
}

func (q *Queue) occupy(e *Entry) {
	if e.Overlap {
		q.Shared = q.Shared.with(e.Holdings)
	} else {
		q.Held.Add(e.Holdings...)
		q.UnseenGPUs.Add(e.unseenGPUs()...)
	}
}

func (q *Queue) vacate(e *Entry) {
	if e.Overlap {
		q.Shared = q.Shared.without(e.Holdings)
	} else {
		q.Held.Subtract(e.Holdings...)
		q.UnseenGPUs.Subtract(e.unseenGPUs()...)
	}
}

// layers counts the overlapping steps: the first tally has what at least one of them uses, the next what two do.
type layers []ledger.Tally

// with puts each CPU or GPU into the lowest layer that lacks it.
func (l layers) with(holdings []engine.Holding) layers {
	for level := 0; len(holdings) > 0; level++ {
		if level == len(l) {
			l = append(l, nil)
		}
		within, beyond := divide(holdings, l[level])
		l[level].Add(beyond...)
		holdings = within
	}
	return l
}

// without takes each CPU or GPU from the highest layer that has it.
func (l layers) without(holdings []engine.Holding) layers {
	for level := len(l) - 1; level >= 0 && len(holdings) > 0; level-- {
		within, beyond := divide(holdings, l[level])
		l[level].Subtract(within...)
		holdings = beyond
	}
	return slices.DeleteFunc(l, func(layer ledger.Tally) bool { return len(layer) == 0 })
}

// divide parts holdings into the CPUs and GPUs that a layer has, and the others.
func divide(holdings []engine.Holding, layer ledger.Tally) (within, beyond []engine.Holding) {
	for _, holding := range holdings {
		holding.MemoryMB, holding.GRES = 0, nil
		rest := ledger.Without(holding, layer.On(holding.Node))
		within, beyond = append(within, ledger.Without(holding, rest)), append(beyond, rest)
	}
	return slices.DeleteFunc(within, ledger.IsEmpty), slices.DeleteFunc(beyond, ledger.IsEmpty)
}

func holdingsOf(plan *engine.Plan) []engine.Holding {
	holdings := make([]engine.Holding, len(plan.Nodes))
	for index := range plan.Nodes {
		holdings[index] = plan.Nodes[index].Holding
	}
	return holdings
}
