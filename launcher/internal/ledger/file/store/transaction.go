package store

// This file finds and changes records. Only the leaves that are asked about are read.

import (
	"bytes"
	"cmp"
	"slices"
	"sort"

	"glaunch/launcher/internal/ledger/queue"
)

// The store holds the queue's records.
type (
	Key    = queue.Key
	Record = queue.Record
)

// Transaction implements queue.Records. After a failure it finds nothing and commits nothing.
type Transaction struct {
	store   *Store
	root    extent
	leaves  []leaf // at least one
	failure error
}

// Fail is for a caller who finds that the records make no sense.
func (t *Transaction) Fail() { t.failure = cmp.Or(t.failure, errDamaged) }

// FailVersion is for a caller who finds records of another version.
func (t *Transaction) FailVersion() { t.failure = cmp.Or(t.failure, errVersion) }

// find returns where a key is, or would go.
func (t *Transaction) find(key Key) (leaf, position int, found bool) {
	leaf = sort.Search(len(t.leaves)-1, func(index int) bool { return t.leaves[index+1].first.Compare(key) > 0 })
	position, found = slices.BinarySearchFunc(t.records(leaf), key, func(r Record, key Key) int { return r.Compare(key) })
	return leaf, position, found
}

// Put adds or replaces a record.
func (t *Transaction) Put(key Key, value []byte) {
	leaf, position, found := t.find(key)
	switch l := &t.leaves[leaf]; {
	case !found:
		l.records, l.changed = slices.Insert(l.records, position, Record{Key: key, Value: value}), true
	case !bytes.Equal(l.records[position].Value, value):
		l.records[position].Value, l.changed = value, true
	}
}

// Delete removes a record, if it is there.
func (t *Transaction) Delete(key Key) {
	if leaf, position, found := t.find(key); found {
		l := &t.leaves[leaf]
		l.records, l.changed = slices.Delete(l.records, position, position+1), true
	}
}

// First returns the record with the key, or else the next one in the key's table.
func (t *Transaction) First(key Key) (Record, bool) {
	leaf, position, _ := t.find(key)
	for ; leaf < len(t.leaves); leaf, position = leaf+1, 0 {
		if records := t.records(leaf); position < len(records) {
			return records[position], records[position].Table == key.Table
		}
	}
	return Record{}, false
}

// Before returns the last record in front of the key, in the key's table.
func (t *Transaction) Before(key Key) (Record, bool) {
	leaf, position, _ := t.find(key)
	for ; position == 0; position = len(t.records(leaf)) {
		leaf--
		if leaf < 0 {
			return Record{}, false
		}
	}
	record := t.leaves[leaf].records[position-1]
	return record, record.Table == key.Table
}
