package statedir

// This file is the map of a state folder.

import (
	"errors"
	"os"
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

	Home           Name = "home"             // a link that names the host with the job's ledger
	Submitted      Name = "submitted"        // a link that tells the job from an earlier one with its id
	AgentLog       Name = "agents.log"       // what the coordinator and its srun have to say
	Launchers      Name = "launchers.lock"   // shared by the launchers of a job over ssh, which ends with the last
	End            Name = "end"              // the job's, as a launcher last heard it
	Direct         Name = "direct"           // what a job without agents has
	ThreadsPerCore Name = "threads-per-core" // a link that keeps a rehearsed script's limit for nested steps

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

// Discard removes the folder of a job that has ended. It empties the ledger first,
// or the next job would take it up from any process that still has it open.
func (f Folder) Discard() error {
	_ = os.Truncate(f.Path(Ledger), 0) // there may be none
	return os.RemoveAll(string(f))
}
