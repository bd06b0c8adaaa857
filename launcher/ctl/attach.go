package ctl

// This file finds the job that glaunchctl runs in.

import (
	"sync"

	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/process"
)

// supervisor is this process's one. Only a command that needs it makes it.
var supervisor = sync.OnceValue(process.NewSupervisor)

func attachTo(getenv func(string) (string, bool)) attacher {
	return func() (attached, error) {
		found, err := job.Find(getenv, supervisor(), job.Attach)
		if err != nil {
			return attached{}, err
		}
		books, err := found.OpenLedger()
		return attached{id: found.ID, allocation: found.Allocation, board: books}, err
	}
}
