// The items that have been read but not started.

package farm

import "sync"

const (
	// readAhead bounds the queue in bytes. It is large so that most piped lists
	// are read to their end at once, which gives the progress bar its total.
	readAhead    = 4 << 20
	itemOverhead = 32
)

type queue struct {
	mutex           sync.Mutex
	hasRoom, hasOne sync.Cond
	items           []Item
	bytes           int
	closed          bool
}

func newQueue() *queue {
	q := &queue{}
	q.hasRoom.L, q.hasOne.L = &q.mutex, &q.mutex
	return q
}

// push waits for room, and reports false if the queue was abandoned.
func (q *queue) push(item Item) bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for q.bytes >= readAhead && !q.closed {
		q.hasRoom.Wait()
	}
	if q.closed {
		return false
	}
	q.items, q.bytes = append(q.items, item), q.bytes+len(item.Line)+itemOverhead
	q.hasOne.Signal()
	return true
}

// pop waits for an item, and reports false if none will come.
func (q *queue) pop() (Item, bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for len(q.items) == 0 {
		if q.closed {
			return Item{}, false
		}
		q.hasOne.Wait()
	}
	item := q.items[0]
	q.items[0] = Item{}
	q.items, q.bytes = q.items[1:], q.bytes-len(item.Line)-itemOverhead
	if q.bytes < readAhead/2 { // not sooner, or the reader would wake for every item
		q.hasRoom.Signal()
	}
	return item, true
}

// finish says that nothing more will be pushed.
func (q *queue) finish() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.closed = true
	q.hasOne.Broadcast()
}

// abandon drops the items and releases everyone who waits.
func (q *queue) abandon() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.items, q.closed = nil, true
	q.hasOne.Broadcast()
	q.hasRoom.Broadcast()
}
