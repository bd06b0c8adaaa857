package step

import (
	"cmp"
	"os"
	"os/signal"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
)

// Caller is what tasks take over from the process that ran glaunch.
type Caller struct {
	Env           []string
	Host          string
	Dir           string
	Umask         int
	Nice          int
	IgnoresHangup bool // runs under nohup
	Limits        []process.Limit
	Step          process.StepKey // that it runs in, or 0
}

// RemovedDir is the Dir of a caller whose directory is gone. Only the tasks that it forks itself can still start there.
const RemovedDir = "."

// ReadCaller reads this process.
func ReadCaller(supervisor *process.Supervisor) Caller {
	c := Caller{Env: os.Environ(), Umask: unix.Umask(0o077), Nice: process.Nice(), Step: process.OwnStep(), IgnoresHangup: signal.Ignored(unix.SIGHUP)}
	unix.Umask(c.Umask)
	c.Limits = supervisor.CallerLimits([]int{
		unix.RLIMIT_AS, unix.RLIMIT_CORE, unix.RLIMIT_CPU, unix.RLIMIT_DATA, unix.RLIMIT_FSIZE,
		unix.RLIMIT_MEMLOCK, unix.RLIMIT_NOFILE, unix.RLIMIT_NPROC, unix.RLIMIT_RSS, unix.RLIMIT_STACK,
	})
	if chosen, err := strconv.ParseUint(c.Getenv("SLURM_UMASK"), 8, 9); err == nil {
		c.Umask = int(chosen)
	}
	var system unix.Utsname
	_ = unix.Uname(&system)
	c.Host = unix.ByteSliceToString(system.Nodename[:])
	var err error
	if c.Dir, err = unix.Getwd(); err != nil {
		c.Dir = RemovedDir
	}
	return c
}

// Getenv returns one of the caller's variables, or "".
func (c *Caller) Getenv(name string) string {
	value, _ := process.Getenv(c.Env, name)
	return value
}

// maxFileBytes is the caller's ulimit -f, or 0 for none.
func (c *Caller) maxFileBytes() uint64 {
	at := slices.IndexFunc(c.Limits, func(l process.Limit) bool { return l.Resource == unix.RLIMIT_FSIZE && l.Soft != unix.RLIM_INFINITY })
	if at < 0 {
		return 0
	}
	return max(c.Limits[at].Soft, 1)
}

// limits returns those that the tasks take: the ones that --propagate names, or else that the site does.
func (t *Try) limits() []process.Limit {
	return slices.DeleteFunc(slices.Clone(t.Caller.Limits), func(limit process.Limit) bool {
		if t.Request.PropagateGiven {
			return !slices.Contains(t.Request.Propagate, limit.Resource)
		}
		return slices.Contains(t.Site.UnpropagatedLimits, limit.Resource)
	})
}

func (t *Try) nice() *int {
	if t.Site.PropagatesPriority {
		return &t.Caller.Nice
	}
	return nil
}

// Lookup is Getenv in the form of os.LookupEnv.
func (c *Caller) Lookup(name string) (string, bool) { return process.Getenv(c.Env, name) }

// FileNames returns the values of a step's % fields, but for those of a task.
func (s *Setting) FileNames(request *Request, stepID int) streams.Names {
	get := s.Caller.Getenv
	return streams.Names{
		Job: s.JobID, Step: stepID, UniqueJob: cmp.Or(get("SLURM_JOB_SLUID"), s.JobID),
		ArrayJob: cmp.Or(get("SLURM_ARRAY_JOB_ID"), s.JobID), ArrayIndex: cmp.Or(get("SLURM_ARRAY_TASK_ID"), "0"),
		Restarts: cmp.Or(get("SLURM_RESTART_COUNT"), "0"),
		JobName:  cmp.Or(get("SLURM_JOB_NAME"), request.Name, "glaunch"),
		User:     cmp.Or(get("SLURM_JOB_USER"), get("USER"), get("LOGNAME"), strconv.Itoa(os.Getuid())),
	}
}
