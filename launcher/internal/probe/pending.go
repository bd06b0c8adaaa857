package probe

// This file lists a step's processes and runs tools.

import (
	"io"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/process"
)

// Process is one of a step's processes.
type Process struct{ PID, Rank int }

func tracked(key process.StepKey) (found []Process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		var limit unix.Rlimit
		if pid, err := strconv.Atoi(entry.Name()); err == nil && unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && limit.Cur == key {
			rank, _ := strconv.Atoi(variable([]byte(readText(procPath(pid, "environ"))), "SLURM_PROCID"))
			found = append(found, Process{pid, rank})
		}
	}
	return found
}

func output(supervisor *process.Supervisor, command process.Command, limit time.Duration) ([]byte, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	fd, err := unix.MemfdCreate("output", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	printed := os.NewFile(uintptr(fd), "output")
	defer printed.Close()
	command.Files = append([]int{int(null.Fd()), fd, int(null.Fd())}, command.Files[min(3, len(command.Files)):]...)
	if _, err := supervisor.Run(command, limit); err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(printed, 0, 64<<20))
}
