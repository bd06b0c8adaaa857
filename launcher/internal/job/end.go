package job

// This file keeps the job's end right after its time limit has changed, without asking the controller in every step.

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/lockfile"
	"glaunch/launcher/internal/sys/statedir"
)

// UpdateEnd sets the end in this process's variables, from which the tasks get it. It asks if what it knows is stale, or if args name the variable.
func (j *Job) UpdateEnd(args []string) {
	if j.Site.Release < 2302 {
		return
	}
	end, file := j.Site.End, statedir.Folder(j.StateDir).Path(statedir.End)
	stale := false
	if j.StateDir != "" { // a launcher that cannot keep the answer would ask every time
		var later slurm.End
		data, _ := os.ReadFile(file) // a missing one does not decode
		if codec.Decode(data, &later) == nil && later.Asked >= end.Asked {
			end = later
		}
		stale = end.IsStale(time.Now())
	} else if os.Getenv(slurm.EndVariable) != "" {
		end.At = int64(slurm.Env(os.LookupEnv).Number(slurm.EndVariable))
	}
	if stale || slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, slurm.EndVariable) }) {
		end.Asked = time.Now().Unix()
		if told, err := (slurm.Client{Env: os.LookupEnv, Supervisor: j.supervisor}).AskEnd(j.ID); err == nil {
			end = told
		}
		if j.StateDir != "" {
			_ = lockfile.Replace(file, codec.Encode(nil, &end)) // or else the next step asks too
		}
	}
	_ = os.Setenv(slurm.EndVariable, strconv.FormatInt(end.At, 10)) // fails for no such name
}
