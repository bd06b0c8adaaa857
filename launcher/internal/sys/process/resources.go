package process

import "golang.org/x/sys/unix"

// Resource is a limit that can pass from a caller to its tasks, under Slurm's name for it.
type Resource struct {
	Name   string
	Number int
}

// Resources lists them all.
func Resources() []Resource {
	return []Resource{
		{"AS", unix.RLIMIT_AS}, {"CORE", unix.RLIMIT_CORE}, {"CPU", unix.RLIMIT_CPU}, {"DATA", unix.RLIMIT_DATA},
		{"FSIZE", unix.RLIMIT_FSIZE}, {"MEMLOCK", unix.RLIMIT_MEMLOCK}, {"NOFILE", unix.RLIMIT_NOFILE},
		{"NPROC", unix.RLIMIT_NPROC}, {"RSS", unix.RLIMIT_RSS}, {"STACK", unix.RLIMIT_STACK},
	}
}
