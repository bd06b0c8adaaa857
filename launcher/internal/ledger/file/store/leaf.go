package store

// This file reads and writes the root and its leaves.

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// A leaf that shrinks below smallLeaf joins a neighbour, so that the root stays short.
const smallLeaf = pageSize / 4

// leaf is a run of records.
type leaf struct {
	first   Key    // later leaves hold no key below theirs; the first leaf holds all the rest
	at      extent // empty while the root holds the records
	records []Record
	read    bool
	changed bool
}

// parser takes numbers and bytes off the front of its data.
type parser struct {
	data   []byte
	broken bool
}

func (p *parser) number() uint64 {
	number, size := binary.Uvarint(p.data)
	p.data, p.broken = p.data[max(size, 0):], p.broken || size <= 0
	return number
}

func (p *parser) bytes(count uint64) (taken []byte) {
	p.broken = p.broken || count > uint64(len(p.data))
	if !p.broken {
		taken, p.data = p.data[:count:count], p.data[count:]
	}
	return taken
}

func (p *parser) key() Key { return Key{Table: uint8(p.number()), Group: p.number(), ID: p.number()} }

func appendKey(data []byte, k Key) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(data, uint64(k.Table)), k.Group), k.ID)
}

// readRoot reads the number of leaves, and then a key and an extent for each or, if there are none, the records.
func (t *Transaction) readRoot() error {
	root, at, err := t.store.readHeader()
	if err != nil {
		return err
	}
	t.root = at
	p := parser{data: root}
	count := p.number()
	if count == 0 {
		t.leaves = []leaf{{read: true}}
		t.leaves[0].records, err = parseRecords(p.data)
		return err
	}
	t.leaves = make([]leaf, min(count, uint64(len(root))))
	for index := range t.leaves {
		first, at := p.key(), p.bytes(extentSize)
		if p.broken {
			return errDamaged
		}
		t.leaves[index] = leaf{first: first, at: readExtent(at)}
	}
	return nil
}

func (t *Transaction) records(index int) []Record {
	l := &t.leaves[index]
	if !l.read && t.failure == nil {
		var data []byte
		data, t.failure = t.store.read(l.at)
		if t.failure == nil {
			l.records, t.failure = parseRecords(data)
		}
		l.read = true
	}
	if t.failure != nil {
		return nil
	}
	return l.records
}

// parseRecords reads the number of records, and then each one's key, length and value.
func parseRecords(data []byte) ([]Record, error) {
	if len(data) == 0 {
		return nil, nil
	}
	const spare = 4
	p := parser{data: data}
	count := min(p.number(), uint64(len(data)))
	records := make([]Record, count, count+spare)
	for index := range records {
		records[index] = Record{Key: p.key(), Value: p.bytes(p.number())}
	}
	if p.broken {
		return nil, errDamaged
	}
	return records, nil
}

func appendRecords(data []byte, records []Record) []byte {
	data = binary.AppendUvarint(data, uint64(len(records)))
	for _, r := range records {
		data = append(binary.AppendUvarint(appendKey(data, r.Key), uint64(len(r.Value))), r.Value...)
	}
	return data
}

// size is at least the length of what appendRecords adds.
func size(records []Record) int {
	digits := func(number uint64) int { return (bits.Len64(number|1) + 6) / 7 }
	size := binary.MaxVarintLen32
	for _, r := range records {
		size += digits(uint64(r.Table)) + digits(r.Group) + digits(r.ID) + digits(uint64(len(r.Value))) + len(r.Value)
	}
	return size
}

// Commit makes the changes last, if there are any. After an error the old records still count. It ends the transaction.
func (t *Transaction) Commit() error {
	if !slices.ContainsFunc(t.leaves, func(l leaf) bool { return l.changed }) {
		return t.failure
	}
	free := t.freePages()
	t.joinSmallLeaves()
	if t.failure != nil {
		return t.failure
	}
	root, err := t.writeLeaves(free)
	if err != nil {
		return err
	}
	if headerSize+len(root) <= pageSize {
		return t.store.writeHeader(extent{headerSize, len(root), checksum(root)}, root)
	}
	at, err := free.write(root)
	if err != nil {
		return err
	}
	return t.store.writeHeader(at, nil)
}

func (t *Transaction) joinSmallLeaves() {
	length := func(index int) int {
		if l := &t.leaves[index]; l.changed {
			return size(l.records)
		}
		return t.leaves[index].at.length
	}
	small := func(index int) bool { return t.leaves[index].changed && length(index) < smallLeaf }
	for index := 0; index+1 < len(t.leaves); index++ {
		if (small(index) || small(index+1)) && length(index)+length(index+1) <= pageSize {
			t.leaves[index].records, t.leaves[index].changed = append(t.records(index), t.records(index+1)...), true
			t.leaves = slices.Delete(t.leaves, index+1, index+2)
			index--
		}
	}
	t.leaves = slices.DeleteFunc(t.leaves, func(l leaf) bool { return l.changed && len(l.records) == 0 })
}

// writeLeaves returns the new root.
func (t *Transaction) writeLeaves(free *pages) (root []byte, err error) {
	if len(t.leaves) == 1 && t.leaves[0].changed {
		if length := 1 + size(t.leaves[0].records); headerSize+length <= pageSize {
			return appendRecords(make([]byte, 1, length), t.leaves[0].records), nil
		}
	}
	list, count := make([]byte, 0, 2*extentSize*(len(t.leaves)+1)), uint64(0)
	for index := range t.leaves {
		l := &t.leaves[index]
		if !l.changed {
			list, count = l.at.appendTo(appendKey(list, l.first)), count+1
			continue
		}
		for _, part := range split(l.records) {
			at, err := free.write(appendRecords(t.store.page[:0], part))
			if err != nil {
				return nil, err
			}
			list, count = at.appendTo(appendKey(list, part[0].Key)), count+1
		}
	}
	return slices.Insert(list, 0, binary.AppendUvarint(nil, count)...), nil
}

// split halves a leaf until each part fits a page, or is one large record.
func split(records []Record) [][]Record {
	if len(records) == 1 || size(records) <= pageSize {
		return [][]Record{records}
	}
	return append(split(records[:len(records)/2]), split(records[len(records)/2:])...)
}

// pages hands out the pages that the last commit does not need.
type pages struct {
	store  *Store
	used   []bool
	lowest int // no page below it is free
}

func (t *Transaction) freePages() *pages {
	free := &pages{store: t.store, used: make([]bool, 0, 2*len(t.leaves)), lowest: 1}
	free.take(t.root)
	for index := range t.leaves {
		free.take(t.leaves[index].at)
	}
	return free
}

func (p *pages) take(at extent) {
	for page := at.offset / pageSize; page*pageSize < at.offset+at.length; page++ {
		if page >= len(p.used) {
			p.used = append(p.used, make([]bool, page+1-len(p.used))...)
		}
		p.used[page] = true
	}
}

func (p *pages) write(data []byte) (extent, error) {
	for p.lowest < len(p.used) && p.used[p.lowest] {
		p.lowest++
	}
	start := p.lowest
	for page := start; page < len(p.used) && (page-start)*pageSize < len(data); page++ {
		if p.used[page] {
			start = page + 1
		}
	}
	at := extent{start * pageSize, len(data), checksum(data)}
	p.take(at)
	return at, p.store.write(data, at.offset)
}
