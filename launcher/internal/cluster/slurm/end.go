package slurm

// This file finds out when the job will end. Slurm tells nobody when that changes.

import (
	"cmp"
	"strconv"
	"time"

	"glaunch/launcher/internal/sys/process"
)

// EndVariable has the end in Unix seconds, from Slurm 23.02 on.
const EndVariable = "SLURM_JOB_END_TIME"

// End is what the controller said of it. The times are in Unix seconds.
type End struct {
	At, Asked int64
	Limited   bool // otherwise At is a year off
}

func (r jobRecord) end() End {
	const year = 365 * 24 * 3600
	at := cmp.Or(count(r.fields["EndTime"]), count(r.fields["StartTime"])+year)
	return End{At: int64(at), Asked: time.Now().Unix(), Limited: r.fields["TimeLimit"] != "UNLIMITED"}
}

// IsStale tells whether it is time to ask again.
func (e End) IsStale(now time.Time) bool {
	const trustedFor = 60
	return e.Limited && (now.Unix() >= e.Asked+trustedFor || e.Asked < e.At && e.At <= now.Unix())
}

// AskEnd waits only briefly, since a step is held up meanwhile.
func (c Client) AskEnd(id string) (End, error) {
	records, err := c.showJob(id, 3*time.Second)
	if err != nil {
		return End{}, err
	}
	return records[0].end(), nil
}

// JobEnd returns the end of the job's time, or the zero time if it has no limit or nobody can say. The controller
// is asked only with a supervisor, and only where the job's environment lacks the end.
func JobEnd(env Env, supervisor *process.Supervisor, id string) time.Time {
	seconds, _ := strconv.ParseInt(env.Get(EndVariable), 10, 64)
	if env.Get(EndVariable) == "" && supervisor != nil {
		c := Client{env, supervisor}
		records, err := c.showJob(id, c.patience())
		if err == nil && records[0].end().Limited {
			seconds = records[0].end().At
		}
	}
	if seconds <= 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0)
}
