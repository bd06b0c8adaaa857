package ledger

// This file keeps the waiters in order. Every change rewrites the queue, so alike steps that
// arrive in a row are one entry: a loop of 2,000 then costs each of them no more than a loop of 20.

import (
	"iter"
	"slices"
)

// waiter is count steps with one demand and consecutive ids.
type waiter struct {
	id, count int
	demand    int
	nudged    bool // was told to look again, and has not yet
	gone      bool // leaves the queue with this change
}

// queue is in order of arrival. A pointer into it lasts until the next entry is split.
type queue []waiter

// first gives the first step of an entry an entry of its own, at the same index.
func (q *queue) first(index int) *waiter {
	q.split(index, 1)
	return &(*q)[index]
}

func (q *queue) split(index, count int) {
	if rest := (*q)[index]; count > 0 && count < rest.count {
		rest.id, rest.count = rest.id+count, rest.count-count
		(*q)[index].count = count
		*q = slices.Insert(*q, index+1, rest)
	}
}

// single gives a step an entry of its own, or returns nil if it does not wait.
func (q *queue) single(id int) *waiter {
	index := slices.IndexFunc(*q, func(w waiter) bool { return w.id <= id && id < w.id+w.count && !w.gone })
	if index < 0 {
		return nil
	}
	if ahead := id - (*q)[index].id; ahead > 0 {
		q.split(index, ahead)
		index++
	}
	return q.first(index)
}

// singles yields every step as an entry of its own.
func (q *queue) singles() iter.Seq[*waiter] {
	return func(yield func(*waiter) bool) {
		for index := 0; index < len(*q); index++ {
			if !yield(q.first(index)) {
				return
			}
		}
	}
}

// ahead counts the steps that wait in front of an id, and names the last of them.
func (q *queue) ahead(id int) (count, last int) {
	for _, w := range *q {
		if steps := min(w.count, id-w.id); steps > 0 && !w.gone {
			count, last = count+steps, w.id+steps-1
		}
	}
	return count, last
}

// pack drops the steps that are gone, and joins the entries that are alike.
func (q *queue) pack() {
	packed := (*q)[:0]
	for _, w := range *q {
		if w.gone {
			continue
		}
		if last := len(packed) - 1; last >= 0 && packed[last].continuesWith(w) {
			packed[last].count += w.count
		} else {
			packed = append(packed, w)
		}
	}
	*q = packed
}

func (w *waiter) continuesWith(next waiter) bool {
	return w.id+w.count == next.id && w.demand == next.demand && w.nudged == next.nudged
}
