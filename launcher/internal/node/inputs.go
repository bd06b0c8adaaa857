package node

// This file feeds the launcher's input to the tasks.

import (
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/streams"
)

// inputs costs nothing but the pipes until the first input arrives.
type inputs struct {
	mutex    sync.Mutex
	pipes    []int
	terminal *os.File
	files    []*os.File
	fanout   *streams.Fanout
	closed   bool
}

func (i *inputs) addPipe(fd int) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.pipes = append(i.pipes, fd)
}

func (i *inputs) addTerminal(master int, size protocol.WindowSize) error {
	fd, err := unix.FcntlInt(uintptr(master), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	i.mutex.Lock()
	i.terminal = os.NewFile(uintptr(fd), "terminal")
	i.mutex.Unlock()
	i.resize(size)
	return nil
}

func (i *inputs) resize(size protocol.WindowSize) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if connection, err := i.terminal.SyscallConn(); err == nil {
		_ = connection.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
		})
	}
}

// write passes on data, or with none the end of the input. Tasks that have closed theirs miss it.
// It fails once all of them have.
func (i *inputs) write(data []byte) (err error) {
	i.mutex.Lock()
	if i.fanout == nil && len(data) > 0 && !i.closed {
		i.fanout = streams.NewFanout(i.sinks())
	}
	fanout := i.fanout
	if fanout == nil {
		i.closePipes()
	}
	i.mutex.Unlock()
	switch {
	case fanout == nil:
	case len(data) == 0:
		_ = fanout.Close()
	default:
		_, err = fanout.Write(data)
	}
	return err
}

func (i *inputs) sinks() []io.WriteCloser {
	if i.terminal != nil {
		return []io.WriteCloser{i.terminal}
	}
	var sinks []io.WriteCloser
	for _, fd := range i.pipes {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_NONBLOCK) // a full pipe then parks no thread
		file := os.NewFile(uintptr(fd), "input")
		i.files, sinks = append(i.files, file), append(sinks, file)
	}
	i.pipes = nil
	return sinks
}

func (i *inputs) closePipes() {
	for _, fd := range i.pipes {
		_ = unix.Close(fd)
	}
	i.pipes = nil
}

func (i *inputs) close() {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.closed = true
	i.closePipes()
	for _, file := range append(i.files, i.terminal) {
		_ = file.Close() // most are closed already
	}
	if i.fanout != nil {
		_ = i.fanout.Close()
	}
}
