package node

// This file reads what the tasks write, and passes it on.

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/streams"
)

const firstBuffer = 4 << 10

// output is our end of one stream of one task.
type output struct {
	fd               int
	lines            streams.Lines
	widened          bool
	rank, descriptor int
}

// outputs holds one piece of output at a time, so a slow reader slows the tasks and costs no memory.
type outputs struct {
	tasks *Tasks
	files map[string]*streams.File // by path

	listing sync.Mutex // apart from reading, which a slow reader holds, so that tasks can still start
	open    map[*output]bool

	reading sync.Mutex
	framer  streams.Framer
	buffer  []byte
}

func newOutputs(tasks *Tasks) *outputs {
	o := &outputs{tasks: tasks, open: map[*output]bool{}, files: map[string]*streams.File{}, buffer: make([]byte, firstBuffer)}
	if tasks.Host.Rehearsed { // the nodes are all in this one process
		o.framer.Peers = tasks.Step.Layout.Parts - 1
	}
	return o
}

// openFile opens a file once, however many tasks write to it.
func (o *outputs) openFile(path string, keep bool) error {
	if o.files[path] != nil {
		return nil
	}
	target := streams.Target{Path: path, Append: keep, Umask: o.tasks.Step.Umask, MaxBytes: o.tasks.Step.MaxFileBytes}
	file, err := unlessEnded(o.tasks, path, func() (*streams.File, error) { return streams.Create(target) }, func(late *streams.File) { _ = late.Close() })
	if err == nil {
		o.files[path] = file
	}
	return err
}

func (o *outputs) prepare(fd int, to sink, label string) *output {
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_NONBLOCK) // cannot fail on a descriptor just made
	write := func(data []byte) {
		o.tasks.onEvent(protocol.Event{Kind: protocol.Output, Destination: to.destination, Data: data})
	}
	if to.discarded {
		write = func([]byte) {}
	} else if to.file != nil {
		write = func(data []byte) {
			if _, err := to.file.Write(data); err != nil {
				o.tasks.fail(1, err)
			}
		}
	}
	return &output{fd: fd, lines: streams.Lines{Label: label, Framing: o.tasks.Step.Framing, Write: write}}
}

// insert adds our own lines to a stream that is not followed yet.
func (o *outputs) insert(stream *output, text string) {
	o.reading.Lock()
	defer o.reading.Unlock()
	o.framer.Take(&stream.lines, []byte(text))
}

func (o *outputs) follow(added []*output) (err error) {
	o.listing.Lock()
	defer o.listing.Unlock()
	for _, stream := range added {
		o.open[stream] = true
		err = errors.Join(err, o.tasks.poller.Add(stream.fd, func() { o.pump(stream) }))
	}
	return err
}

// pump passes on one read's worth.
func (o *outputs) pump(stream *output) {
	o.reading.Lock()
	defer o.reading.Unlock()
	count, err := unix.Read(stream.fd, o.buffer)
	switch {
	case count > 0:
		o.passOn(stream, count)
		o.adapt(stream, count)
	case !errors.Is(err, unix.EAGAIN): // a pipe ends with 0, and a terminal with EIO
		o.tasks.poller.Remove(stream.fd)
		o.finish(stream)
	}
}

func (o *outputs) passOn(stream *output, count int) {
	for _, hooks := range o.tasks.hooks {
		if hooks.OnOutput != nil {
			hooks.OnOutput(stream.rank, stream.descriptor, o.buffer[:count])
		}
	}
	o.tasks.writing.Store(true)
	o.framer.Take(&stream.lines, o.buffer[:count])
	o.tasks.writing.Store(false)
}

// adapt spends memory only on tasks that write much.
func (o *outputs) adapt(stream *output, count int) {
	const fewStreams = 16 // the kernel rations pipe memory by user
	if count == len(o.buffer) && count < streams.WidePipe {
		o.buffer = make([]byte, 4*count)
	}
	if count >= streams.PipeCapacity/2 && !stream.widened && len(o.tasks.Part.Plan.Tasks) <= fewStreams {
		stream.widened = true
		streams.WidenPipe(stream.fd)
	}
}

func (o *outputs) finish(stream *output) {
	o.framer.Finish(&stream.lines)
	_ = unix.Close(stream.fd)
	o.listing.Lock()
	defer o.listing.Unlock()
	delete(o.open, stream)
}

// close passes on what is left, after the poller has stopped. It does not wait for a
// pipe's end, since a process outside the step may have been handed the other side.
func (o *outputs) close() {
	for stream := range o.open {
		o.drain(stream)
		o.finish(stream)
	}
	for _, file := range o.files {
		if err := file.Close(); err != nil {
			o.tasks.fail(1, err)
		}
	}
}

func (o *outputs) drain(stream *output) {
	const largestPipe = 1 << 20
	for left := largestPipe; left > 0; {
		count, _ := unix.Read(stream.fd, o.buffer)
		if count <= 0 {
			return
		}
		o.passOn(stream, count)
		left -= count
	}
}
