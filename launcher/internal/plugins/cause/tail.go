package cause

// This file keeps the end of what a task has written. It lies in the path of all output, so it only copies bytes.

import (
	"bytes"
	"slices"
	"time"
)

const (
	tailBytes = 16 << 10 // of one stream, for the task and again for each of its workers
	mostMarks = 128
	// markGap is the precision of a line's time.
	markGap = 5 * time.Millisecond
)

// tail is the last bytes of a stream, with the times at which they came.
type tail struct {
	data  []byte
	marks []mark
	cut   bool // the data begins in the middle of a line
}

// mark dates the data from its offset up to the next mark.
type mark struct {
	offset int
	at     time.Duration
}

// line is a line of output. Times in this package count from the step's start.
type line struct {
	text string
	at   time.Duration
}

// write keeps at least limit bytes and at most twice that, so that it seldom has to move them.
func (t *tail) write(data []byte, at time.Duration, limit int) {
	if len(data) >= limit {
		t.drop(len(t.data))
		data = data[len(data)-limit:]
	} else if len(t.data)+len(data) > 2*limit {
		t.drop(len(t.data) + len(data) - limit)
	}
	if len(t.marks) == mostMarks {
		t.drop(t.marks[mostMarks/2].offset)
	}
	if len(t.marks) == 0 || at-t.marks[len(t.marks)-1].at > markGap {
		t.marks = append(t.marks, mark{len(t.data), at})
	}
	t.data = append(t.data, data...)
}

func (t *tail) drop(count int) {
	t.cut = count == len(t.data) || t.data[count-1] != '\n'
	t.data = t.data[:copy(t.data, t.data[count:])]
	for index := range t.marks {
		t.marks[index].offset -= count
	}
	for len(t.marks) > 0 && (len(t.data) == 0 || len(t.marks) > 1 && t.marks[1].offset <= 0) {
		t.marks = slices.Delete(t.marks, 0, 1)
	}
}

// lines dates each line by its last byte, since an error may follow a progress bar on its line. Of a line that was
// redrawn, it keeps the last state.
func (t *tail) lines() (lines []line) {
	end, marks := 0, t.marks
	for text := range bytes.Lines(t.data) {
		partial := end == 0 && t.cut && len(text) < len(t.data)
		end += len(text)
		for len(marks) > 1 && marks[1].offset < end {
			marks = marks[1:]
		}
		text = bytes.TrimRight(text, " \t\r\n")
		if !partial {
			lines = append(lines, line{string(text[bytes.LastIndexByte(text, '\r')+1:]), marks[0].at})
		}
	}
	return lines
}
