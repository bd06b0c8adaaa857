package slurm

// This file finds out when the job will end.

import (
	"strconv"
	"time"

	"glaunch/launcher/internal/sys/process"
)

// JobEnd returns the end of the job's time, or the zero time if it has no limit or nobody can say. The controller
// is asked only with a supervisor, and only where the job's environment lacks the end, as it does before Slurm 23.02.
func JobEnd(env Env, supervisor *process.Supervisor, id string) time.Time {
	end := env.Get("SLURM_JOB_END_TIME")
	if end == "" && supervisor != nil {
		for _, record := range jobRecords(controller{env, supervisor}.show("show", "job", id)) {
			if record.fields["JobId"] == id && record.fields["TimeLimit"] != "UNLIMITED" {
				end = record.fields["EndTime"]
			}
		}
	}
	if seconds, err := strconv.ParseInt(end, 10, 64); err == nil && seconds > 0 {
		return time.Unix(seconds, 0)
	}
	return time.Time{}
}
