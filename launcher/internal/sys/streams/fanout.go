package streams

import (
	"bytes"
	"io"
	"sync"
)

// MaxBacklog is how far one reader of standard input may run ahead of the slowest.
const MaxBacklog = 64 << 20

// Fanout copies one input to many readers. It goes at the pace of the fastest,
// so a rank that never reads stalls the others only after MaxBacklog bytes.
type Fanout struct {
	mutex   sync.Mutex
	changed sync.Cond
	last    *chunk // empty, to be filled next
	readers int
	backlog int
	closed  bool
}

type chunk struct {
	data    []byte
	waiting int // readers that have yet to take it
	taken   bool
	next    *chunk
}

// NewFanout starts copying to the sinks. Each is closed at the input's end, or once a write to it fails.
func NewFanout(sinks []io.WriteCloser) *Fanout {
	f := &Fanout{last: &chunk{}, readers: len(sinks)}
	f.changed.L = &f.mutex
	for _, sink := range sinks {
		go f.feed(sink, f.last)
	}
	return f
}

// Write returns once a reader has taken the data. It fails when no reader is left.
func (f *Fanout) Write(data []byte) (int, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.readers == 0 || f.closed {
		return 0, io.ErrClosedPipe
	}
	added := f.last
	f.last = &chunk{}
	added.data, added.waiting, added.next = bytes.Clone(data), f.readers, f.last
	f.backlog += added.size()
	f.changed.Broadcast()
	for f.readers > 0 && (!added.taken || f.backlog > MaxBacklog) {
		f.changed.Wait()
	}
	return len(data), nil
}

// Close marks the input's end. Slower readers still get the rest.
func (f *Fanout) Close() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.closed = true
	f.changed.Broadcast()
	return nil
}

// size counts a chunk's bookkeeping too, so that single bytes cannot pile up without bound.
func (c *chunk) size() int { return len(c.data) + 64 }

func (f *Fanout) feed(sink io.WriteCloser, next *chunk) {
	for f.await(next) {
		if _, err := sink.Write(next.data); err != nil {
			break
		}
		next = f.advance(next)
	}
	_ = sink.Close() // a reader that is gone needs no end of input
	f.leave(next)
}

func (f *Fanout) await(next *chunk) (filled bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for next.next == nil && !f.closed {
		f.changed.Wait()
	}
	return next.next != nil
}

func (f *Fanout) advance(done *chunk) *chunk {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	first := !done.taken
	done.taken = true
	if freed := f.drop(done); freed || first {
		f.changed.Broadcast()
	}
	return done.next
}

func (f *Fanout) leave(next *chunk) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.readers--
	for ; next.next != nil; next = next.next {
		f.drop(next)
	}
	if f.readers == 0 || f.backlog <= MaxBacklog {
		f.changed.Broadcast()
	}
}

func (f *Fanout) drop(done *chunk) (freed bool) {
	done.waiting--
	if done.waiting == 0 {
		f.backlog -= done.size()
	}
	return done.waiting == 0
}
