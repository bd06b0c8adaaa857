// Package queue is the ledger's policy: who holds resources, who waits, and who is granted what.
// It does no I/O. A Queue is one transaction on Records, and reaches other processes through Launchers.
package queue

import (
	"cmp"
	"iter"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/codec"
)

// Key names a record. Records are ordered by Table, then Group, then ID.
type Key struct {
	Table     uint8
	Group, ID uint64
}

// Compare gives the order of keys.
func (k Key) Compare(other Key) int {
	switch {
	case k.Table != other.Table:
		return cmp.Compare(k.Table, other.Table)
	case k.Group != other.Group:
		return cmp.Compare(k.Group, other.Group)
	}
	return cmp.Compare(k.ID, other.ID)
}

// Record is a key with its value, which nobody may change.
type Record struct {
	Key
	Value []byte
}

// Records is the stored state, within one transaction.
type Records interface {
	Put(Key, []byte)
	Delete(Key)
	// First returns the record with the key, or else the next one in the key's table.
	First(Key) (Record, bool)
	// Before returns the last record in front of the key, in the key's table.
	Before(Key) (Record, bool)
	// Fail and FailVersion abort the transaction: the records make no sense, or are another version's.
	Fail()
	FailVersion()
}

// Launchers are the processes that own steps.
type Launchers interface {
	// TokenHeld reports whether the owner of a running step lives, and HasListener whether a waiter's does.
	TokenHeld(token int) bool
	HasListener(Address) bool
	// Notify wakes a listener, if there is one.
	Notify(Address, Urgency) error
	// Remove clears away what a listener that is gone has left.
	Remove(Address)
}

// Address leads to a listener: by its FIFO's name or, once that has been deleted, through its process.
type Address struct {
	Name    string
	PID, FD int
}

// Urgency says how soon a listener should read the ledger.
type Urgency byte

// The urgencies, rising.
const (
	None Urgency = iota
	Soon         // it has other launchers to watch
	Now
)

// The tables, with their keys and values. A booking or a release touches a few records, however many
// there are, and those stand side by side.
const (
	summaryTable    uint8 = iota // the one summary
	holderTable                  // id: Entry
	waiterTable                  // place in the queue: Entry
	refusedTable                 // id: Entry, until its launcher has learnt why
	demandTable                  // place of its first waiter: demand
	memberTable                  // demand, place: nothing
	keyTable                     // step key, id: nothing; for holders
	ticketTable                  // client, call: id
	farmTable                    // token: announcement
	planTable                    // id: engine.Plan, for as long as a launcher may ask for it
	allocationTable              // digest: engine.Allocation, until nobody waits. Launchers' affinities may differ
)

// Version changes with the form of the records.
func Version() uint64 {
	return codec.Fingerprint(summary{}, Entry{}, ledger.Label{}, demand{}, announcement{})
}

// summary is what every placement needs. It grows with the nodes, and not with the steps.
type summary struct {
	NextID, NextNode int
	Held             ledger.Tally
	Shared           layers
	UnseenGPUs       ledger.Tally // of Held, those that Slurm does not know to be in use
	Health           protocol.Health
	Bad              []string // nodes that steps have found bad

	Holders       int
	NestedDemands int
	LastSampled   int // a holder's id
	FullPass      passTimes
	EngineVersion uint64 // 0 until it matters
}

// Queue is a job's holders and waiters. Its changes count once Save has been called and the Records are committed.
type Queue struct {
	summary
	records   Records
	launchers Launchers

	moved         []uint64 // places in the queue that were left or cut into
	headIsStale   bool     // the head waiters have other holders to watch
	engineChecked bool
	allocations   map[uint64]*engine.Allocation // decoded so far
}

// Load begins a transaction.
func Load(records Records, launchers Launchers) *Queue {
	q := &Queue{records: records, launchers: launchers, allocations: map[uint64]*engine.Allocation{}}
	q.get(Key{Table: summaryTable}, &q.summary)
	return q
}

// Save ends a transaction. Like a grant it notifies before the commit, so that kill -9 cannot leave
// a change that nobody hears of. Whoever is woken waits for the lock, and at worst finds nothing new.
func (q *Queue) Save() {
	for _, place := range q.moved {
		q.notifyWaiters(place+1, 1)
	}
	if q.headIsStale || len(q.moved) > 0 {
		q.notifyWaiters(0, headWaiters)
	}
	q.put(Key{Table: summaryTable}, &q.summary)
}

// checkEngineVersion comes before any plan, allocation or request is read or written.
// It is no part of Version, so that a step that does not queue need not pay for it.
func (q *Queue) checkEngineVersion() {
	if q.engineChecked {
		return
	}
	ours := codec.Fingerprint(engine.Plan{}, engine.Allocation{}, []engine.Request{})
	q.EngineVersion, q.engineChecked = cmp.Or(q.EngineVersion, ours), true
	if q.EngineVersion != ours {
		q.records.FailVersion()
	}
}

func idKey(table uint8, id int) Key { return Key{Table: table, ID: uint64(id)} }

func (q *Queue) get(key Key, pointer any) bool {
	record, found := q.records.First(key)
	return found && record.Key == key && q.decode(record.Value, pointer)
}

// need reads a record that must be there.
func need[T any](q *Queue, key Key) *T {
	value := new(T)
	if !q.get(key, value) {
		q.records.Fail()
	}
	return value
}

func (q *Queue) decode(value []byte, pointer any) bool {
	err := codec.Decode(value, pointer)
	if err != nil {
		q.records.Fail()
	}
	return err == nil
}

func (q *Queue) put(key Key, pointer any) {
	q.records.Put(key, codec.Encode(make([]byte, 0, 256), pointer))
}

// firstOf returns the lowest ID in a group of records.
func (q *Queue) firstOf(table uint8, group uint64) (uint64, bool) {
	record, found := q.records.First(Key{Table: table, Group: group})
	return record.ID, found && record.Group == group
}

// from yields a table's records from an ID on. It meets those that are put further on meanwhile.
func (q *Queue) from(table uint8, id uint64) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		record, found := q.records.First(Key{Table: table, ID: id})
		for found && yield(record) {
			record.ID++
			if record.ID == 0 {
				record.Group++
			}
			record, found = q.records.First(record.Key)
		}
	}
}

// scan is from with decoded values. They are copies: a change needs a put.
func scan[T any](q *Queue, table uint8, id uint64) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for record := range q.from(table, id) {
			value := new(T)
			if !q.decode(record.Value, value) || !yield(value) {
				return
			}
		}
	}
}
