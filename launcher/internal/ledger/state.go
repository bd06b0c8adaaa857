package ledger

// This file is what the lock file holds. A booking or a release reads and writes a few records, however many there are.

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger/internal/store"
	"glaunch/launcher/internal/ledger/internal/wakeup"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/process"
)

// The tables, with their keys and values. Those that one booking touches stand side by side.
const (
	summaryTable    uint8 = iota // the one summary
	holderTable                  // id: entry
	waiterTable                  // place in the queue: entry
	refusedTable                 // id: entry, until its launcher has learnt why
	demandTable                  // place of its first waiter: demand
	memberTable                  // demand, place: nothing
	userTable                    // allocation, demand: nothing
	keyTable                     // step key, id: nothing; for running steps
	ticketTable                  // client, call: id
	farmTable                    // token: announcement
	planTable                    // id: engine.Plan, for as long as a launcher may ask for it
	allocationTable              // allocation: engine.Allocation. Launchers' affinities may differ
)

func version() uint64 {
	return codec.Fingerprint(summary{}, entry{}, label{}, demand{}, announcement{})
}

// engineVersion is kept apart, since a step that does not queue stores none of these and need not pay for it.
func engineVersion() uint64 {
	return codec.Fingerprint(engine.Plan{}, engine.Allocation{}, []engine.Request{})
}

// checkEngineVersion comes before any plan, allocation or request is read or written.
func (s *state) checkEngineVersion() {
	if s.EngineVersion = cmp.Or(s.EngineVersion, s.engineVersion()); s.EngineVersion != s.engineVersion() {
		s.records.FailVersion()
	}
}

// summary is what every placement needs. It grows with the nodes, and not with the steps.
type summary struct {
	NextID, NextNode int
	Held             tally
	// Shared counts the overlapping steps: its first tally has what at least one of them uses, the next what two do.
	Shared []tally
	Down   []string

	Holders       int
	NestedDemands int
	Checked       int // the holder whose launcher was last checked for life
	Walks         walkTimes
	EngineVersion uint64 // 0 until it matters
}

// stage is how far a step has come.
type stage int

const (
	queued  stage = iota
	granted       // while it slept; its launcher has yet to collect the plan
	running
	refused
)

// entry is a step.
type entry struct {
	ID          int
	Stage       stage
	Owner       owner
	Key, Parent process.StepKey
	Label       []byte // encoded, since few changes need it

	// Wakeup is its launcher's until the step runs, and shows that the launcher lives.
	Wakeup wakeup.Address
	Ahead  bool // of the steps that were never booked
	Demand uint64
	Nudged bool // was told to look again, and has not yet

	Holdings []engine.Holding
	Overlap  bool
	Signals  []Delivery
	Listener wakeup.Address // for signals

	Refusal Failure
}

// owner is the open File that answers for a step.
type owner struct {
	Token   int // locked while the File has a running step
	PID     int
	Ticket  Ticket // if the File acts for a launcher at the other end of a link
	Expires int64  // in Unix nanoseconds: when that launcher, once out of touch, counts as dead
}

// state is one transaction.
type state struct {
	summary
	records       *store.Transaction
	engineVersion func() uint64
	// moved are the places in the queue that were left or cut into, so that the waiters behind have someone else to watch.
	moved       []uint64
	nudgeGuards bool
	allocations map[uint64]*engine.Allocation
}

func (s *state) get(key store.Key, pointer any) bool {
	value, found := s.records.Get(key)
	return found && s.decode(value, pointer)
}

// need is get for a record that must be there.
func (s *state) need(key store.Key, pointer any) {
	if !s.get(key, pointer) {
		s.records.Fail()
	}
}

func (s *state) decode(value []byte, pointer any) bool {
	err := codec.Decode(value, pointer)
	if err != nil {
		s.records.Fail()
	}
	return err == nil
}

func (s *state) put(key store.Key, pointer any) {
	s.records.Put(key, codec.Encode(make([]byte, 0, 256), pointer))
}

// firstOf returns the lowest ID in a group of records.
func (s *state) firstOf(table uint8, group uint64) (uint64, bool) {
	record, found := s.records.First(store.Key{Table: table, Group: group})
	return record.ID, found && record.Group == group
}

// scan yields a table's values from an ID on. They are copies: a change needs a put.
func scan[T any](s *state, table uint8, from uint64) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for record := range s.records.From(store.Key{Table: table, ID: from}) {
			if value := new(T); !s.decode(record.Value, value) || !yield(value) {
				return
			}
		}
	}
}

func (s *state) holders() iter.Seq[*entry] { return scan[entry](s, holderTable, 0) }
func (s *state) waiters() iter.Seq[*entry] { return scan[entry](s, waiterTable, 0) }

func (s *state) entries() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for _, table := range []uint8{holderTable, waiterTable, refusedTable} {
			for e := range scan[entry](s, table, 0) {
				if !yield(e) {
					return
				}
			}
		}
	}
}

func idKey(table uint8, id int) store.Key { return store.Key{Table: table, ID: uint64(id)} }

// place orders the queue.
func (e *entry) place() uint64 {
	if e.Ahead {
		return uint64(e.ID)
	}
	return uint64(e.ID) + math.MaxInt64
}

func (e *entry) storeKey() store.Key {
	switch e.Stage {
	case queued:
		return store.Key{Table: waiterTable, ID: e.place()}
	case refused:
		return idKey(refusedTable, e.ID)
	}
	return idKey(holderTable, e.ID)
}

func (e *entry) holds() bool { return e.Stage == granted || e.Stage == running }

func (e *entry) keyIndex() store.Key {
	return store.Key{Table: keyTable, Group: uint64(e.Key), ID: uint64(e.ID)}
}

// find returns a step at any stage, or nil.
func (s *state) find(id int) *entry {
	for _, e := range []entry{{ID: id, Stage: running}, {ID: id}, {ID: id, Ahead: true}, {ID: id, Stage: refused}} {
		if id >= 0 && s.get(e.storeKey(), &e) {
			return &e
		}
	}
	return nil
}

// save is for changes that leave the stage, the holdings and the ticket as they are.
func (s *state) save(e *entry) { s.put(e.storeKey(), e) }

// add enters a step, and keeps the summary and the other tables in step. A waiter comes through enqueue.
func (s *state) add(e *entry) {
	s.save(e)
	if e.Owner.Ticket.given() {
		s.put(e.Owner.Ticket.storeKey(), &e.ID)
	}
	if !e.holds() {
		return
	}
	s.Holders++
	s.nudgeGuards = true
	if e.Key != 0 {
		s.records.Put(e.keyIndex(), nil)
	}
	s.occupy(e)
}

func (s *state) occupy(e *entry) {
	if e.Overlap {
		s.Shared = stack(s.Shared, e.Holdings)
	} else {
		s.Held.add(e.Holdings...)
	}
}

// remove undoes add or enqueue.
func (s *state) remove(e *entry) {
	s.records.Delete(e.storeKey())
	if e.Owner.Ticket.given() {
		s.records.Delete(e.Owner.Ticket.storeKey())
	}
	if e.Stage == queued {
		s.leaveQueue(e)
	}
	if !e.holds() {
		return
	}
	s.Holders--
	s.records.Delete(e.keyIndex())
	if e.Stage == granted || e.Owner.Ticket.given() {
		s.records.Delete(idKey(planTable, e.ID))
	}
	s.vacate(e)
}

func (s *state) vacate(e *entry) {
	if e.Overlap {
		s.Shared = unstack(s.Shared, e.Holdings)
	} else {
		s.Held.subtract(e.Holdings...)
	}
}

// usage is what a step finds when closed is all that it may not take.
func (s *state) usage(closed *tally) engine.Usage {
	usage := engine.Usage{Held: closed.Nodes, NextNode: s.NextNode}
	for index := range s.Shared {
		usage.Shared = append(usage.Shared, s.Shared[index].Nodes...)
	}
	return usage
}

// sample returns the next few holders in turn, for a check that their launchers live.
func (s *state) sample() (holders []*entry) {
	for len(holders) < min(sampleSize, s.Holders) {
		h := first(scan[entry](s, holderTable, uint64(s.Checked+1)))
		if h == nil {
			h = first(s.holders())
		}
		if h == nil || slices.ContainsFunc(holders, func(other *entry) bool { return other.ID == h.ID }) {
			break
		}
		holders, s.Checked = append(holders, h), h.ID
	}
	return holders
}

func first[T any](values iter.Seq[*T]) *T {
	for value := range values {
		return value
	}
	return nil
}
