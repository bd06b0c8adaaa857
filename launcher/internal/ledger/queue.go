package ledger

// This file keeps the waiters in order. Alike steps share one demand, which stands at the
// place of the first of them: a loop of 2,000 is then tried no more often than a loop of 20.

import (
	"hash/fnv"
	"iter"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger/internal/store"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/process"
)

// demand is what any number of waiters ask for.
type demand struct {
	ID, Allocation uint64          // digests
	Place          uint64          // of its first waiter
	Requests       []byte          // encoded, since a walk tries few demands
	Family         process.StepKey // the parent's key, if the step is nested in one that holds resources
	// Claim is kept from later steps, and is enough for this one. Room is all that it may use on those nodes.
	Claim, Room []engine.Holding

	newAllocation []byte // until the demand is entered
}

func digest(data []byte) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write(data)
	return hash.Sum64()
}

// demandOf returns a step's demand, and whether a waiter has it already. If none has, it lacks its claim.
func (s *state) demandOf(step *BookingRequest) (d *demand, known bool) {
	allocation := codec.Encode(nil, &step.Allocation)
	d = &demand{Allocation: digest(allocation), Requests: codec.Encode(nil, &step.Requests), Family: s.familyOf(step), newAllocation: allocation}
	d.ID = digest(codec.Encode(nil, d))
	if _, known = s.firstOf(memberTable, d.ID); known {
		d = s.demand(d.ID)
	}
	return d, known
}

func (s *state) demand(id uint64) *demand {
	d := &demand{}
	place, _ := s.firstOf(memberTable, id)
	s.need(store.Key{Table: demandTable, ID: place}, d)
	return d
}

// demands yields them in the order of their first waiters. One whose first waiter leaves meanwhile comes again.
func (s *state) demands() iter.Seq[*demand] { return scan[demand](s, demandTable, 0) }

func (d *demand) storeKey() store.Key { return store.Key{Table: demandTable, ID: d.Place} }

func (d *demand) userKey() store.Key {
	return store.Key{Table: userTable, Group: d.Allocation, ID: d.ID}
}

func (e *entry) memberKey() store.Key {
	return store.Key{Table: memberTable, Group: e.Demand, ID: e.place()}
}

func (s *state) enqueue(w *entry, d *demand) {
	s.checkEngineVersion()
	w.Stage, w.Demand, w.Nudged = queued, d.ID, false
	place, known := s.firstOf(memberTable, d.ID)
	if !known {
		if _, shared := s.firstOf(userTable, d.Allocation); !shared {
			s.records.Put(store.Key{Table: allocationTable, ID: d.Allocation}, d.newAllocation)
		}
		if s.records.Put(d.userKey(), nil); d.Family != 0 {
			s.NestedDemands++
		}
	} else if w.place() < place {
		s.records.Delete(d.storeKey())
	}
	if !known || w.place() < place {
		d.Place = w.place()
		s.put(d.storeKey(), d)
	}
	if w.Ahead {
		s.moved = append(s.moved, w.place())
	}
	s.records.Put(w.memberKey(), nil)
	s.add(w)
}

// leaveQueue passes a waiter's demand to the next one that has it, or drops it with whatever only it needed.
func (s *state) leaveQueue(w *entry) {
	s.moved = append(s.moved, w.place())
	s.records.Delete(w.memberKey())
	d := &demand{Place: w.place()}
	if !s.get(d.storeKey(), d) {
		return
	}
	s.records.Delete(d.storeKey())
	if next, found := s.firstOf(memberTable, d.ID); found {
		d.Place = next
		s.put(d.storeKey(), d)
		return
	}
	if s.records.Delete(d.userKey()); d.Family != 0 {
		s.NestedDemands--
	}
	if _, shared := s.firstOf(userTable, d.Allocation); !shared {
		s.records.Delete(store.Key{Table: allocationTable, ID: d.Allocation})
	}
}

func (s *state) waiterAt(place uint64) *entry {
	w := &entry{}
	s.need(store.Key{Table: waiterTable, ID: place}, w)
	return w
}

// before returns the waiter in front of another, or nil.
func (s *state) before(w *entry) *entry {
	record, found := s.records.Before(w.storeKey())
	if other := (&entry{}); found && s.decode(record.Value, other) {
		return other
	}
	return nil
}

// countAhead counts the waiters in front of one. It goes by the members' table, whose records are the smallest.
func (s *state) countAhead(w *entry) (count int) {
	for member := range s.records.From(store.Key{Table: memberTable}) {
		if member.ID < w.place() {
			count++
		}
	}
	return count
}

// asked returns what a demand asks, and of which resources.
func (s *state) asked(d *demand) (job *engine.Allocation, requests []engine.Request) {
	job = s.allocationOf(d)
	s.decode(d.Requests, &requests)
	return job, requests
}

func (s *state) allocationOf(d *demand) *engine.Allocation {
	job := s.allocations[d.Allocation]
	if job == nil {
		if job = new(engine.Allocation); s.allocations == nil {
			s.allocations = map[uint64]*engine.Allocation{}
		}
		s.checkEngineVersion()
		s.need(store.Key{Table: allocationTable, ID: d.Allocation}, job)
		s.allocations[d.Allocation] = job
	}
	return job
}
