package statedir

// This file is the map of a state folder.

import (
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Folder is one scope's state folder. Anything in it may be deleted at any time.
type Folder string

// Name is a file in a state folder.
type Name string

// The files. A name that ends in a hyphen is followed by a step's id.
const (
	Ledger     Name = "ledger"  // the bookings and the queue
	History    Name = "history" // a line for each ended step
	WaitFIFO   Name = "wait-"   // wakes a waiting step's launcher, and shows that it lives
	SignalFIFO Name = "signal-" // wakes a running step's launcher for a signal

	marker Name = ".glaunch" // tells our folders from whatever else a user keeps under GLAUNCH_STATE_DIR
)

// Path is where a file is, or would be.
func (f Folder) Path(name Name) string { return string(f) + "/" + string(name) }

// Scope is the folder's own name.
func (f Folder) Scope() string { return filepath.Base(string(f)) }

// Restore makes the folder again if it is gone, and refuses one that someone else could change.
func (f Folder) Restore() error {
	err := Check(string(f))
	if errors.Is(err, unix.ENOENT) {
		return create(string(f))
	}
	return err
}
