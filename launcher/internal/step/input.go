package step

// This file relays the launcher's standard input to the nodes.

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
)

func isNull(file *os.File) bool {
	var stat unix.Stat_t
	return unix.Fstat(int(file.Fd()), &stat) != nil || (stat.Mode&unix.S_IFMT == unix.S_IFCHR && stat.Rdev == unix.Mkdev(1, 3))
}

// nodeInput is a node, seen as a reader of the input.
type nodeInput struct {
	handle protocol.Handle
	deaf   *atomic.Bool
}

func (n nodeInput) Write(data []byte) (int, error) {
	if n.deaf.Load() {
		return 0, io.ErrClosedPipe
	}
	n.handle.Send(protocol.Request{Kind: protocol.Input, Data: data})
	return len(data), nil
}

func (n nodeInput) Close() error {
	n.handle.Send(protocol.Request{Kind: protocol.Input})
	return nil
}

func (t *Try) readsInput(part int) bool {
	return slices.ContainsFunc(t.Booking.Plan.Nodes[part].Tasks, func(task engine.Task) bool {
		input := &t.wiring.components[task.Component].input
		return input.File == nil && input.Takes(task.Rank)
	})
}

// relayInput runs until the input ends or no task reads it. An input that cannot be read is an empty one.
func relayInput(input *os.File, nodes []io.WriteCloser) {
	fd := int(input.Fd())
	awaitInput(fd)
	fanout := streams.NewFanout(nodes)
	defer fanout.Close()
	buffer := make([]byte, 64<<10)
	for ; ; awaitInput(fd) {
		count, err := input.Read(buffer)
		if count > 0 {
			_, err = fanout.Write(buffer[:count])
		}
		if err != nil && !errors.Is(err, unix.EAGAIN) {
			return
		}
	}
}

// awaitInput leaves a terminal's input to its foreground job: reading it from the background would stop the launcher.
func awaitInput(fd int) {
	for {
		process.AwaitReadable(fd)
		if !process.InBackground(fd) {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}
