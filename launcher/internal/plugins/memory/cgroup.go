package memory

// This file reads how the kernel limits this process's memory, in either version of cgroups.

import (
	"io/fs"
	"path"
	"strconv"
	"strings"
	"sync"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/sys/process"
)

// control is what the site does about memory. The zero value is nothing.
type control struct {
	// Confined says that a step must stay within the memory on its command line.
	Confined bool
	Percent  int   // of that memory, which it may really use; 0 means 100
	LeastMB  int64 // that it may use in any case
	// Kills counts the kernel's out-of-memory kills among our own processes.
	Kills     func() int
	Exclusive bool // only this job's tasks are in the cgroup that Kills reads
}

// taskScore makes the kernel kill a task before the agent, on which all the node's steps depend.
func (c control) taskScore() int {
	if c.Confined {
		return 500
	}
	return 0
}

// ownControl counts the kills in this process's cgroup, which it looks for only when asked.
func ownControl(root fs.FS) control {
	folder := sync.OnceValue(func() string { return memoryCgroup(root) })
	return control{Kills: func() int { return kills(root, folder()) }}
}

// slurmControl looks at the cgroups of the Slurm step that this process runs in. Any other cgroup may hold other jobs.
func slurmControl(root fs.FS, site *slurm.Site) control {
	control := control{Confined: site.OverMemoryKill, Percent: site.MemoryPercent, LeastMB: site.LeastMemoryMB}
	own := memoryCgroup(root)
	step := strings.LastIndex(own, "/step_")
	if step < 0 {
		return control
	}
	for folder := own; len(folder) >= step; folder = path.Dir(folder) {
		for _, name := range [...]string{"memory.max", "memory.limit_in_bytes"} {
			text, _ := fs.ReadFile(root, folder+"/"+name)
			limit, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
			control.Confined = control.Confined || err == nil && limit < 1<<62
		}
	}
	control.Kills, control.Exclusive = func() int { return kills(root, own) }, true
	return control
}

func memoryCgroup(root fs.FS) (folder string) {
	lines, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(lines)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		switch controllers, group, _ := strings.Cut(rest, ":"); {
		case strings.Contains(controllers, "memory"):
			return path.Join("sys/fs/cgroup/memory", group)
		case controllers == "":
			folder = path.Join("sys/fs/cgroup", group)
		}
	}
	return folder
}

// kills reads the nearest cgroup that has the memory controller.
func kills(root fs.FS, folder string) int {
	for ; strings.HasPrefix(folder, "sys/fs/cgroup"); folder = path.Dir(folder) {
		for _, name := range [...]string{"memory.events", "memory.oom_control"} {
			if counters, err := fs.ReadFile(root, folder+"/"+name); err == nil {
				return int(process.NumberAfter("oom_kill ", counters))
			}
		}
	}
	return 0
}
