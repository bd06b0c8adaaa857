package node

// This file makes the pipes, terminals and files behind a task's descriptors.

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
)

// taskEnds is both sides of a task's streams.
type taskEnds struct {
	files   []int     // the task's side
	outputs []*output // ours; the last carries standard error
}

func (e *taskEnds) closeTaskSide() {
	for index, fd := range e.files {
		if fd != process.Null && slices.Index(e.files, fd) == index {
			_ = unix.Close(fd)
		}
	}
}

func (s *starter) connect(task *engine.Task) (*taskEnds, error) {
	ends := &taskEnds{files: make([]int, 0, 3)}
	if s.hasTerminal(task) {
		return ends, s.connectTerminal(task, ends)
	}
	return ends, s.connectStreams(task, ends)
}

// sink is where a task's stream goes: to a file of the node's, to the launcher, or nowhere.
type sink struct {
	file        *streams.File
	destination int
	discarded   bool
}

func (s *starter) sinkOf(task *engine.Task, stream *protocol.Stream) sink {
	switch {
	case !stream.Takes(task.Rank):
		return sink{discarded: true}
	case stream.File != nil:
		return sink{file: s.outputs.files[s.path(task, stream)]}
	}
	return sink{destination: stream.Destination}
}

func (s *starter) connectStreams(task *engine.Task, ends *taskEnds) error {
	program := &s.Step.Programs[task.Component]
	input, err := s.openInput(task, &program.Input)
	if err != nil {
		return err
	}
	ends.files = append(ends.files, input)
	open, label := openPipe, ""
	if s.Step.Framing == streams.AtOnce {
		open = openPlainTerminal // the C library buffers what it writes to a pipe
	}
	if program.Label {
		label = fmt.Sprintf("%*d: ", len(strconv.Itoa(s.Step.Layout.Tasks-1)), task.Rank)
	}
	output, errors := s.sinkOf(task, &program.Output), s.sinkOf(task, &program.Error)
	if err := s.connectOutput(output, label, open, ends); err != nil {
		return err
	}
	if errors == output { // one pipe keeps the two in order
		ends.files = append(ends.files, ends.files[1])
		return nil
	}
	return s.connectOutput(errors, label, openPipe, ends)
}

func (s *starter) openInput(task *engine.Task, stream *protocol.Stream) (int, error) {
	switch {
	case !stream.Takes(task.Rank):
		return process.Null, nil
	case stream.File != nil:
		path := s.path(task, stream)
		open := func() (int, error) { return unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOCTTY, 0) }
		fd, err := unlessEnded(s.Tasks, path, open, func(late int) { _ = unix.Close(late) })
		if err != nil {
			return -1, fmt.Errorf("cannot open the input file %q: %w", path, err)
		}
		return fd, nil
	}
	reader, writer, err := openPipe()
	if err == nil {
		s.inputs.addPipe(writer)
	}
	return reader, err
}

func (s *starter) connectOutput(to sink, label string, open func() (int, int, error), ends *taskEnds) error {
	if to.discarded && !s.watchesOutput {
		ends.files = append(ends.files, process.Null)
		return nil
	}
	reader, writer, err := open()
	if err != nil {
		return err
	}
	ends.files = append(ends.files, writer)
	ends.outputs = append(ends.outputs, s.outputs.prepare(reader, to, label))
	return nil
}

func (s *starter) connectTerminal(task *engine.Task, ends *taskEnds) error {
	master, terminal, err := openTerminal()
	if err != nil {
		return err
	}
	ends.files = append(ends.files, terminal, terminal, terminal)
	ends.outputs = append(ends.outputs, s.outputs.prepare(master, s.sinkOf(task, &s.Step.Programs[task.Component].Output), ""))
	return s.inputs.addTerminal(master, *s.Step.Terminal)
}

func openPipe() (reader, writer int, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return -1, -1, fmt.Errorf("pipe: %w", err)
	}
	return ends[0], ends[1], nil
}

func openTerminal() (master, terminal int, err error) {
	masterFile, terminalFile, err := pty.Open()
	if err != nil {
		return -1, -1, fmt.Errorf("cannot open a pseudo-terminal: %w", err)
	}
	defer masterFile.Close()
	defer terminalFile.Close()
	if master, err = unix.FcntlInt(masterFile.Fd(), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		return -1, -1, err
	}
	if terminal, err = unix.FcntlInt(terminalFile.Fd(), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		_ = unix.Close(master)
	}
	return master, terminal, err
}

// openPlainTerminal opens a terminal that passes output on byte for byte.
func openPlainTerminal() (master, terminal int, err error) {
	if master, terminal, err = openTerminal(); err != nil {
		return -1, -1, err
	}
	if modes, err := unix.IoctlGetTermios(terminal, unix.TCGETS); err == nil {
		modes.Oflag &^= unix.OPOST
		_ = unix.IoctlSetTermios(terminal, unix.TCSETS, modes) // a new terminal takes the modes that it gave
	}
	return master, terminal, nil
}
