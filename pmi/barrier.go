package pmi

import (
	"errors"
	"fmt"
)

// barrier gathers a node's ranks, so that the node sends one Fence for all of them.
type barrier struct {
	waiters []waiter
	gone    *Message // the Left of a rank that can never arrive again
}

type waiter struct {
	member   *member
	released func()
}

// Barrier runs released, in a goroutine of its own, once every rank of the job has
// arrived and Find finds all that they put before.
func (l *Local) Barrier(rank int, released func()) error {
	l.mu.Lock()
	m := l.member(rank)
	if m.waiting {
		l.mu.Unlock()
		return errors.New("a second barrier before the first has ended")
	}
	m.waiting = true
	l.barrier.waiters = append(l.barrier.waiters, waiter{m, released})
	if len(l.barrier.waiters) < l.Node.Ranks {
		stuck := l.stuckAtBarrier()
		l.mu.Unlock()
		l.report(stuck)
		return nil
	}
	waiters, pairs := l.barrier.waiters, l.store.unshared
	l.barrier.waiters, l.store.unshared = nil, nil
	l.mu.Unlock()
	l.Ask(Message{Kind: Fence, Pairs: pairs}, func(answer *Message) { l.release(waiters, pairs, answer) })
	return nil
}

func (l *Local) release(waiters []waiter, own []Pair, answer *Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if answer.Withheld > 0 {
		l.store.keepOnly(own, answer.Withheld)
	}
	l.store.add(answer.Pairs)
	for _, w := range waiters {
		w.member.waiting = false
		go w.released()
	}
}

// stuckAtBarrier finds a barrier that waits for a rank which has exited in good order.
// A later round is left to the exchange, which knows that rank's exit code.
func (l *Local) stuckAtBarrier() *failure {
	gone, waiters := l.barrier.gone, l.barrier.waiters
	if gone == nil || len(waiters) == 0 || waiters[0].member.round > gone.Round {
		return nil
	}
	return &failure{1, fmt.Sprintf("rank %d has exited, but others wait for it at a barrier", gone.Rank)}
}
