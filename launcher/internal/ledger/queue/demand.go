package queue

// This file keeps the waiters in order. Alike steps share one demand, which stands at the
// place of the first of them: a loop of 2,000 is then tried no more often than a loop of 20.

import (
	"hash/fnv"
	"iter"

	"glaunch/engine"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/process"
)

// demand is what any number of waiters ask for.
type demand struct {
	ID, Allocation uint64          // digests
	Place          uint64          // of its first waiter
	Requests       []byte          // encoded, since a pass tries few demands
	Family         process.StepKey // the parent's key, if the step is nested in one that holds resources
	HandedOver     bool
	// Claim is kept from later steps, and is enough for this one. Room is all that it may use on those nodes.
	Claim, Room []engine.Holding

	newAllocation []byte // encoded; nil if a waiter has this demand already
}

func digest(data []byte) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write(data)
	return hash.Sum64()
}

// demandOf returns a step's demand. A new one lacks its claim.
func (q *Queue) demandOf(step *protocol.BookingRequest) *demand {
	allocation := codec.Encode(nil, &step.Allocation)
	d := &demand{Allocation: digest(allocation), Requests: codec.Encode(nil, &step.Requests), Family: q.familyOf(step), newAllocation: allocation}
	d.HandedOver = step.HandedOver
	d.ID = digest(codec.Encode(nil, d))
	if place, known := q.firstOf(memberTable, d.ID); known {
		return need[demand](q, demandKey(place))
	}
	return d
}

func (d *demand) isNew() bool { return d.newAllocation != nil }

// demands yields them in the order of their first waiters. One whose first waiter leaves meanwhile comes again.
func (q *Queue) demands() iter.Seq[*demand] { return scan[demand](q, demandTable, 0) }

func demandKey(place uint64) Key { return Key{Table: demandTable, ID: place} }
func (e *Entry) memberKey() Key  { return Key{memberTable, e.Demand, e.place()} }

func (q *Queue) putDemand(d *demand, place uint64) {
	d.Place = place
	q.put(demandKey(place), d)
}

func (q *Queue) enqueue(w *Entry, d *demand) {
	q.checkEngineVersion()
	w.Stage, w.Demand = Queued, d.ID
	if d.isNew() {
		q.records.Put(Key{Table: allocationTable, ID: d.Allocation}, d.newAllocation)
		q.putDemand(d, w.place())
		if d.Family != 0 {
			q.NestedDemands++
		}
	} else if w.place() < d.Place {
		q.records.Delete(demandKey(d.Place))
		q.putDemand(d, w.place())
	}
	if w.Ahead {
		q.moved = append(q.moved, w.place())
	}
	q.records.Put(w.memberKey(), nil)
	q.add(w)
}

// dequeue passes a waiter's demand to the next one that has it, or else drops it.
func (q *Queue) dequeue(w *Entry) {
	q.moved = append(q.moved, w.place())
	q.records.Delete(w.memberKey())
	d := &demand{}
	if !q.get(demandKey(w.place()), d) {
		return
	}
	q.records.Delete(demandKey(w.place()))
	if next, found := q.firstOf(memberTable, d.ID); found {
		q.putDemand(d, next)
	} else if d.Family != 0 {
		q.NestedDemands--
	}
	if _, anyLeft := q.firstOf(demandTable, 0); !anyLeft {
		for allocation := range q.from(allocationTable, 0) {
			q.records.Delete(allocation.Key)
		}
	}
}

func (q *Queue) firstWaiter(d *demand) *Entry {
	return need[Entry](q, Key{Table: waiterTable, ID: d.Place})
}

// before returns the waiter in front of another, or nil.
func (q *Queue) before(w *Entry) *Entry {
	record, found := q.records.Before(w.recordKey())
	if other := new(Entry); found && q.decode(record.Value, other) {
		return other
	}
	return nil
}

func (q *Queue) requestsOf(d *demand) (requests []engine.Request) {
	q.checkEngineVersion()
	q.decode(d.Requests, &requests)
	return requests
}

func (q *Queue) allocationOf(d *demand) *engine.Allocation {
	if q.allocations[d.Allocation] == nil {
		q.checkEngineVersion()
		q.allocations[d.Allocation] = need[engine.Allocation](q, Key{Table: allocationTable, ID: d.Allocation})
	}
	return q.allocations[d.Allocation]
}
