package handover

// This file carries srun's output, and learns from its messages which tasks have failed.

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine/idset"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
)

// The launcher's own streams, among a step's destinations.
const toStdout, toStderr = 0, 1

// relay is a pipe in the place of one of srun's streams.
type relay struct {
	from, to *os.File
	done     chan struct{}
}

// openRelays spares a terminal, and a lone task whose status says all.
func (c *child) openRelays(files []int) (err error) {
	program, errorsTo := &c.try.Description.Programs[0], toStderr
	if c.relayed {
		files[1], err = c.openRelay(func(data []byte) { c.write(program.Output.Destination, data) })
	}
	if c.relayed && program.Error.File == nil {
		errorsTo = program.Error.Destination
	}
	hasUse := c.relayed || c.try.Booking.Plan.Tasks > 1 || c.watchers != nil
	if err == nil && hasUse && c.try.Request.Terminal == nil {
		files[2], err = c.openRelay(func(data []byte) { c.takeErrors(errorsTo, data) })
	}
	return err
}

func (c *child) openRelay(take sink) (fd int, err error) {
	r := &relay{done: make(chan struct{})}
	r.from, r.to, err = os.Pipe()
	if err != nil {
		return 0, err
	}
	c.relays = append(c.relays, r)
	go func() {
		defer close(r.done)
		_, _ = io.CopyBuffer(take, struct{ io.Reader }{r.from}, make([]byte, 64<<10)) // until close sets a deadline
		_ = r.from.SetReadDeadline(time.Time{})
		left, _ := unix.IoctlGetInt(int(r.from.Fd()), unix.TIOCINQ)
		_, _ = io.CopyN(take, r.from, int64(left))
	}()
	return int(r.to.Fd()), nil
}

// close takes what is in the pipe, and does not wait for a process that srun has left behind.
func (r *relay) close() {
	_ = r.from.SetReadDeadline(time.Now())
	<-r.done
	_, _ = r.from.Close(), r.to.Close()
}

type sink func([]byte)

func (s sink) Write(data []byte) (int, error) {
	s(data)
	return len(data), nil
}

func (c *child) write(destination int, data []byte) {
	if len(data) > 0 {
		c.onEvent(0, protocol.Event{Kind: protocol.Output, Destination: destination, Data: data})
	}
}

// takeErrors keeps srun's own lines on the launcher's stream. They do not count as the tasks' output.
func (c *child) takeErrors(destination int, data []byte) {
	start, end := 0, 0
	for line := range bytes.Lines(data) {
		if bytes.HasPrefix(line, []byte("srun: ")) {
			c.write(destination, data[start:end])
			start = end + len(line)
			_, _ = c.try.Error.Write(line) // the step does not depend on its messages
			c.noteFailures(strings.TrimSpace(string(line)))
		}
		end += len(line)
	}
	c.write(destination, data[start:])
}

// noteFailures reads "srun: error: n[2-3]: tasks 1-2: Exited with exit code 2".
func (c *child) noteFailures(line string) {
	nodes, fields := slurm.FailedNodes(line), strings.SplitN(line, ": ", 5)
	if nodes == nil || len(fields) < 5 {
		return
	}
	_, list, _ := strings.Cut(fields[3], " ")
	ranks, _ := idset.Parse(list) // anything else names none
	exit, layout := exitOf(fields[4]), c.try.Description.Layout.NodeOfRank()
	for exit.Rank = range ranks.All() {
		if exit.Rank >= len(layout) || c.reported[exit.Rank] || exit.Failure() == "" {
			continue
		}
		part := slices.Index(c.try.Result.Nodes, nodes[0]) // Slurm may deal the ranks otherwise than planned
		if part < 0 || len(nodes) > 1 {
			part = int(layout[exit.Rank])
		}
		c.reported[exit.Rank] = true
		c.onEvent(part, protocol.Event{Kind: protocol.Exited, Exit: exit})
	}
}

// exitOf undoes TaskExit.Failure.
func exitOf(how string) protocol.TaskExit {
	const dumped, signals = 0x80, 64
	for status := range syscall.WaitStatus(dumped + signals) {
		exit := protocol.TaskExit{Status: status}
		if exit.Failure() == how {
			return exit
		}
	}
	code, _ := strconv.ParseUint(strings.TrimPrefix(how, "Exited with exit code "), 10, 8)
	return protocol.TaskExit{Status: syscall.WaitStatus(code << 8), OutOfMemory: how == protocol.TaskExit{OutOfMemory: true}.Failure()}
}
