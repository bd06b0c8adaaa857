package step

import (
	"os"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"

	"golang.org/x/term"
)

// terminal is the caller's terminal under --pty. A nil one does nothing.
type terminal struct {
	fd   int
	file *os.File
}

func openTerminal(fd int) *terminal {
	if !term.IsTerminal(fd) {
		return nil
	}
	standard := []*os.File{os.Stdin, os.Stdout, os.Stderr}
	if fd < len(standard) {
		return &terminal{fd, standard[fd]}
	}
	return &terminal{fd, os.NewFile(uintptr(fd), "terminal")}
}

func (t *terminal) size() *protocol.WindowSize {
	if t == nil {
		return nil
	}
	columns, rows, _ := term.GetSize(t.fd) // zeros mean unknown to the task's terminal too
	return &protocol.WindowSize{Rows: uint16(rows), Columns: uint16(columns)}
}

// passKeys hands every key to the task's terminal, Ctrl-C included, until restore.
func (t *terminal) passKeys() (restore func()) {
	if t == nil {
		return func() {}
	}
	before, err := term.MakeRaw(t.fd)
	return func() {
		if err == nil && !process.InBackground(t.fd) {
			_ = term.Restore(t.fd, before)
		}
	}
}

// resume takes the keys again after a stop, at which the shell has put its own modes back.
func (t *terminal) resume() {
	if t != nil && !process.InBackground(t.fd) {
		_, _ = term.MakeRaw(t.fd) // passKeys has what to restore
	}
}
