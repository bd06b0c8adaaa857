package ctl

// This file finds the job that glaunchctl runs in.

import "glaunch/launcher/internal/job"

func attachTo(getenv func(string) (string, bool)) attacher {
	return func() (attached, error) {
		found, err := job.Attach(getenv)
		if err != nil {
			return attached{}, err
		}
		return attached{id: found.ID, allocation: found.Allocation, board: found.Inspector}, nil
	}
}
