// Package stack grows a goroutine's stack while that is cheap. To move a stack, the runtime reads the tables of every
// function on it, and in a new process each of those is a page fault in the program's file.
package stack

import "runtime"

// Go runs work in a goroutine whose stack is large enough for a step's calls.
func Go(work func()) {
	go func() {
		Grow()
		work()
	}()
}

// Grow does that for the calling goroutine.
func Grow() { reserve(0) }

// reserve has a large frame, which it touches only for a count above 0.
//
//go:noinline
func reserve(count int) {
	if count > 0 {
		var frame [12 << 10]byte
		runtime.KeepAlive(frame[count%len(frame)])
	}
}
