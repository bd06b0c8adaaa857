package launcher

import (
	"os"

	"golang.org/x/term"

	share "glaunch/launcher/internal/node"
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

func (t *terminal) size() *share.WindowSize {
	if t == nil {
		return nil
	}
	columns, rows, _ := term.GetSize(t.fd) // zeros mean unknown to the task's terminal too
	return &share.WindowSize{Rows: uint16(rows), Columns: uint16(columns)}
}

// passKeys hands every key to the task's terminal, Ctrl-C included, until restore.
func (t *terminal) passKeys() (restore func()) {
	if t == nil {
		return func() {}
	}
	before, err := term.MakeRaw(t.fd)
	return func() {
		if err == nil {
			_ = term.Restore(t.fd, before)
		}
	}
}
