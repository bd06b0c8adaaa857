package store

// This file finds and changes records. Only the leaves that are asked about are read.

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"sort"
)

// Key names a record. The records that share a Table and a Group are a list, in the order of their IDs.
type Key struct {
	Table     uint8
	Group, ID uint64
}

func (k Key) compare(other Key) int {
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

// Transaction is a view of the records, with the changes made so far. After a failure it finds nothing and commits nothing.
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
	leaf = sort.Search(len(t.leaves)-1, func(index int) bool { return t.leaves[index+1].first.compare(key) > 0 })
	position, found = slices.BinarySearchFunc(t.records(leaf), key, func(r Record, key Key) int { return r.compare(key) })
	return leaf, position, found
}

// Get returns a record's value.
func (t *Transaction) Get(key Key) (value []byte, found bool) {
	leaf, position, found := t.find(key)
	if !found {
		return nil, false
	}
	return t.leaves[leaf].records[position].Value, true
}

// Put adds or replaces a record.
func (t *Transaction) Put(key Key, value []byte) {
	leaf, position, found := t.find(key)
	switch l := &t.leaves[leaf]; {
	case !found:
		l.records, l.changed = slices.Insert(l.records, position, Record{key, value}), true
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
		if leaf--; leaf < 0 {
			return Record{}, false
		}
	}
	record := t.leaves[leaf].records[position-1]
	return record, record.Table == key.Table
}

// From yields a table's records from a key on. It meets those that are put further on meanwhile.
func (t *Transaction) From(key Key) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		record, found := t.First(key)
		for found && yield(record) {
			if record.ID++; record.ID == 0 {
				record.Group++
			}
			record, found = t.First(record.Key)
		}
	}
}
