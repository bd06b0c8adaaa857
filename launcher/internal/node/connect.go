package node

// This file makes the pipes, terminals and files behind a task's descriptors.

import (
	"fmt"
	"slices"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/streams"
)

// taskEnds is both sides of a task's descriptors.
type taskEnds struct {
	files   []int     // the task's side: its descriptors 0, 1, 2 and perhaps 3
	outputs []*output // our side; the last carries standard error
	env     []string  // what PMI adds to the task's variables
}

func (e *taskEnds) closeTaskSide(null int) {
	for index, fd := range e.files {
		if fd != null && slices.Index(e.files, fd) == index {
			_ = unix.Close(fd)
		}
	}
}

func (s *starter) connect(task *Task) (*taskEnds, error) {
	ends := &taskEnds{files: make([]int, 0, descriptorsPerTask)}
	connectStreams := s.connectStreams
	if s.hasTerminal(task) {
		connectStreams = s.connectTerminal
	}
	if err := connectStreams(task, ends); err != nil {
		return ends, err
	}
	env, fd, err := s.pmi.attach(task.Rank)
	if ends.env = env; err == nil && fd >= 0 {
		ends.files = append(ends.files, fd)
	}
	return ends, err
}

func (s *starter) connectStreams(task *Task, ends *taskEnds) error {
	input, err := s.openInput(task.Input)
	if err != nil {
		return err
	}
	ends.files = append(ends.files, input)
	open := openPipe
	if s.spec.Framing == streams.AtOnce {
		open = openPlainTerminal // the C library buffers what it writes to a pipe
	}
	if err := s.connectOutput(task, task.Output, open, ends); err != nil {
		return err
	}
	if task.Error == task.Output { // one pipe keeps the two in order
		ends.files = append(ends.files, ends.files[1])
		return nil
	}
	return s.connectOutput(task, task.Error, openPipe, ends)
}

func (s *starter) openInput(source Source) (int, error) {
	switch {
	case source.Path != "":
		fd, err := unix.Open(source.Path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOCTTY, 0)
		if err != nil {
			return -1, fmt.Errorf("cannot open the input file %q: %w", source.Path, err)
		}
		return fd, nil
	case source.Relayed:
		reader, writer, err := openPipe()
		if err == nil {
			s.inputs.addPipe(writer)
		}
		return reader, err
	}
	return s.null, nil
}

func (s *starter) connectOutput(task *Task, sink Sink, open func() (int, int, error), ends *taskEnds) error {
	if sink.Kind == Discarded {
		ends.files = append(ends.files, s.null)
		return nil
	}
	reader, writer, err := open()
	if err != nil {
		return err
	}
	ends.files = append(ends.files, writer)
	ends.outputs = append(ends.outputs, s.outputs.prepare(reader, sink, task.Label))
	return nil
}

func (s *starter) connectTerminal(task *Task, ends *taskEnds) error {
	master, terminal, err := openTerminal()
	if err != nil {
		return err
	}
	ends.files = append(ends.files, terminal, terminal, terminal)
	ends.outputs = append(ends.outputs, s.outputs.prepare(master, task.Output, ""))
	return s.inputs.addTerminal(master, *s.spec.Terminal)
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
