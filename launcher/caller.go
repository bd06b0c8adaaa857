package launcher

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/process"
)

// caller is what tasks take over from the process that ran glaunch.
type caller struct {
	env    []string
	host   string
	dir    string
	umask  int
	limits []process.Limit
	mark   uint64
}

func readCaller(supervisor *process.Supervisor, propagated []int) caller {
	c := caller{env: os.Environ(), umask: unix.Umask(0o077), limits: supervisor.CallerLimits(propagated), mark: process.OwnMark()}
	unix.Umask(c.umask)
	if chosen, err := strconv.ParseUint(os.Getenv("SLURM_UMASK"), 8, 9); err == nil {
		c.umask = int(chosen)
	}
	var system unix.Utsname
	_ = unix.Uname(&system)
	c.host = unix.ByteSliceToString(system.Nodename[:])
	var err error
	if c.dir, err = unix.Getwd(); err != nil {
		c.dir = "." // it was removed: tasks on this node can still start there
	}
	return c
}
