// The items that have been read but not started.

package farm

import (
	"slices"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/farm/study"
)

const (
	// readAhead bounds the backlog in bytes. It is large so that small rows are found far down a table,
	// and so that most piped lists are read to their end at once, which gives the progress bar its total.
	readAhead       = 4 << 20
	itemOverhead    = 192
	variantOverhead = 4 << 10
)

// task is an item with the story of its attempts.
type task struct {
	items.Item
	*variant
	tries    int     // attempts that have run
	charged  int     // failures that count against its retries
	lost     int     // attempts whose node was lost
	failedOn []*node // the latest last
	verdict  study.Verdict
	stale    bool // it was waiting at the last look
	status   int  // not 0 once it has failed for good
}

// size is the memory that a waiting task holds.
func (t *task) size() int {
	size := len(t.Line) + len(t.Named) + itemOverhead
	if t.Number == t.firstItem {
		size += variantOverhead
	}
	return size
}

// backlog keeps each shape's items in the order of the list, and the shapes in the order of their first items.
type backlog struct {
	shapes       []*shape
	items, bytes int
}

func byNumber(t *task, number int) int { return t.Number - number }

func (b *backlog) add(t *task) {
	s := t.shape
	at, _ := slices.BinarySearchFunc(s.waiting, t.Number, byNumber)
	if at == 0 {
		b.unlist(s)
		defer b.list(s)
	}
	s.waiting = slices.Insert(s.waiting, at, t)
	b.items, b.bytes = b.items+1, b.bytes+t.size()
}

// take removes a shape's item at a position near the front.
func (b *backlog) take(s *shape, at int) *task {
	t := s.waiting[at]
	b.unlist(s)
	copy(s.waiting[1:], s.waiting[:at])
	s.waiting[0], s.waiting = nil, s.waiting[1:]
	b.list(s)
	b.items, b.bytes = b.items-1, b.bytes-t.size()
	return t
}

func (b *backlog) list(s *shape) {
	if len(s.waiting) > 0 {
		b.shapes = slices.Insert(b.shapes, b.position(s), s)
	}
}

func (b *backlog) unlist(s *shape) {
	if len(s.waiting) > 0 {
		at := b.position(s)
		b.shapes = slices.Delete(b.shapes, at, at+1)
	}
}

func (b *backlog) position(s *shape) int {
	at, _ := slices.BinarySearchFunc(b.shapes, s.waiting[0].Number, func(other *shape, number int) int { return byNumber(other.waiting[0], number) })
	return at
}
