package streams

import (
	"bytes"
	"time"
)

const (
	// MaxHeld bounds the unfinished lines that one node's tasks hold back together.
	// Past it, a line is passed on in pieces.
	MaxHeld = 32 << 20
	// shortLine is the most that the kernel writes to a pipe in one piece.
	shortLine   = 4096
	keptScratch = 1 << 20
	// redrawDelay is how long a progress bar, which ends no line, is held back.
	redrawDelay = time.Second
)

// Framing says when a stream's bytes are passed on.
type Framing int

// The framings.
const (
	WholeLines Framing = iota // so that ranks' lines never mix
	ShortLines                // for a lone task, whose long lines can mix with no other's
	AtOnce                    // for -u
)

// Framer holds what the streams of one node share. One goroutine uses it at a time.
type Framer struct {
	Peers   int // the other framers with which it shares MaxHeld
	held    int
	scratch []byte
}

// Lines is the state of one task's stream.
type Lines struct {
	Label   string // starts each line
	Framing Framing
	Write   func([]byte)

	partial []byte
	since   time.Time // when partial began
	midLine bool      // the last piece passed on ended no line
}

// Take passes on as much of a stream's new data as its framing allows.
func (f *Framer) Take(stream *Lines, data []byte) {
	ready := bytes.LastIndexByte(data, '\n') + 1
	if !f.holds(stream, data, ready) {
		ready = len(data)
	}
	if ready > 0 {
		f.pass(stream, data[:ready])
	}
	if ready < len(data) {
		if len(stream.partial) == 0 {
			stream.since = time.Now()
		}
		stream.partial = append(stream.partial, data[ready:]...)
		f.held += len(data) - ready
	}
}

// holds tells whether the unfinished line that starts at data[ready] waits for its end.
func (f *Framer) holds(stream *Lines, data []byte, ready int) bool {
	length := len(data) - ready
	if stream.Framing == AtOnce || f.held+length > MaxHeld/(1+f.Peers) {
		return false
	}
	if ready == 0 {
		length += len(stream.partial)
	}
	return (stream.Framing == WholeLines || length <= shortLine) && (ready > 0 || !stream.redraws(data))
}

func (l *Lines) redraws(data []byte) bool {
	return len(l.partial) > 0 && bytes.IndexByte(data, '\r') >= 0 && time.Since(l.since) > redrawDelay
}

// Finish passes on the rest of an ended stream. A labelled last line gains its newline.
func (f *Framer) Finish(stream *Lines) {
	switch {
	case stream.Label != "" && (stream.midLine || len(stream.partial) > 0):
		f.pass(stream, []byte{'\n'})
	case len(stream.partial) > 0:
		f.pass(stream, nil)
	}
}

// pass writes the held bytes and then data, as one piece.
func (f *Framer) pass(stream *Lines, data []byte) {
	if stream.Label != "" || len(stream.partial) > 0 {
		f.scratch = stream.appendLabelled(stream.appendLabelled(f.scratch[:0], stream.partial), data)
		data = f.scratch
	}
	f.held -= len(stream.partial)
	stream.partial = stream.partial[:0]
	if cap(stream.partial) > shortLine {
		stream.partial = nil
	}
	stream.Write(data)
	if cap(f.scratch) > keptScratch {
		f.scratch = nil
	}
}

func (l *Lines) appendLabelled(out, data []byte) []byte {
	if l.Label == "" {
		return append(out, data...)
	}
	for line := range bytes.Lines(data) {
		if !l.midLine {
			out = append(out, l.Label...)
		}
		out = append(out, line...)
		l.midLine = line[len(line)-1] != '\n'
	}
	return out
}
