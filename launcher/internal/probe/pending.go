package probe

// This file lists a step's processes and runs tools.

import (
	"time"

	"glaunch/launcher/internal/process"
)

// Process is one of a step's processes.
type Process struct{ PID, Rank int }

func tracked(key process.StepKey) (found []Process) {
	members, _ := process.Tracker{Key: key}.Processes()
	for _, member := range members {
		found = append(found, Process{member.PID, member.Rank})
	}
	return found
}

func output(supervisor *process.Supervisor, command process.Command, limit time.Duration) ([]byte, error) {
	return supervisor.Output(command, limit)
}
