package node

// This file keeps a step cancellable while it waits for a FIFO's other end, or for a file system that hangs.

import (
	"fmt"
	"time"

	"glaunch/launcher/internal/sys/stack"
)

// blockedAfter tells a call that blocks from one that the step's end has merely overtaken.
const blockedAfter = 200 * time.Millisecond

// endedError is a start that was given up because the step was told to end.
type endedError struct{ path string }

func (e endedError) Error() string {
	return fmt.Sprintf("the step was ended while it waited for %q", e.path)
}

// unlessEnded does work on a path. If it has to give up, discard gets the result whenever that comes.
func unlessEnded[T any](t *Tasks, path string, work func() (T, error), discard func(T)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done, givenUp := make(chan result), make(chan struct{})
	stack.Go(func() {
		value, err := work()
		select {
		case done <- result{value, err}:
		case <-givenUp:
			if err == nil && discard != nil {
				discard(value)
			}
		}
	})
	var late <-chan time.Time
	for ending := t.stopping; ; {
		select {
		case r := <-done:
			return r.value, r.err
		case <-ending:
			ending, late = nil, time.After(blockedAfter)
		case <-late:
			close(givenUp)
			return *new(T), endedError{path}
		}
	}
}
