package node

// This file reads what the tasks write, and passes it on.

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/streams"
)

const (
	firstBuffer   = 4 << 10
	largestBuffer = 256 << 10
	pipeCapacity  = 64 << 10
)

// output is our end of one stream of one task.
type output struct {
	fd      int
	lines   streams.Lines
	widened bool
}

// outputs holds one piece of output at a time, so a slow reader slows the tasks and costs no memory.
type outputs struct {
	share *Share
	files []*streams.File

	listing sync.Mutex // apart from reading, which a slow reader holds, so that tasks can still start
	open    map[*output]bool

	reading sync.Mutex
	framer  streams.Framer
	buffer  []byte
}

func newOutputs(share *Share) *outputs {
	return &outputs{share: share, open: map[*output]bool{}, buffer: make([]byte, firstBuffer)}
}

func (o *outputs) openFiles() error {
	for _, target := range o.share.spec.Files {
		file, err := streams.Create(target)
		if err != nil {
			return err
		}
		o.files = append(o.files, file)
	}
	return nil
}

func (o *outputs) prepare(fd int, sink Sink, label string) *output {
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_NONBLOCK) // cannot fail on a descriptor just made
	write := func(data []byte) { o.share.report(Report{Kind: Output, Destination: sink.Index, Data: data}) }
	if sink.Kind == ToNodeFile {
		write = func(data []byte) {
			if _, err := o.files[sink.Index].Write(data); err != nil {
				o.share.fail(1, err.Error())
			}
		}
	}
	return &output{fd: fd, lines: streams.Lines{Label: label, Framing: o.share.spec.Framing, Write: write}}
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
		err = errors.Join(err, o.share.poller.Add(stream.fd, func() { o.pump(stream) }))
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
		o.framer.Take(&stream.lines, o.buffer[:count])
		o.adapt(stream, count)
	case !errors.Is(err, unix.EAGAIN): // a pipe ends with 0, and a terminal with EIO
		o.share.poller.Remove(stream.fd)
		o.finish(stream)
	}
}

// adapt spends memory only on tasks that write much.
func (o *outputs) adapt(stream *output, count int) {
	const fewStreams = 16 // the kernel rations pipe memory by user
	if count == len(o.buffer) && count < largestBuffer {
		o.buffer = make([]byte, 4*count)
	}
	if count >= pipeCapacity/2 && !stream.widened && len(o.share.spec.Tasks) <= fewStreams {
		stream.widened = true
		_, _ = unix.FcntlInt(uintptr(stream.fd), unix.F_SETPIPE_SZ, largestBuffer) // only a speed-up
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
			o.share.fail(1, err.Error())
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
		o.framer.Take(&stream.lines, o.buffer[:count])
		left -= count
	}
}
