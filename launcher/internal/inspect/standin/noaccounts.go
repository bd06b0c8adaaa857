package standin

// This file gives sacct its jobs at a site that keeps no accounts: from the controller while it remembers them, and else from their records.

import (
	"cmp"
	"maps"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"glaunch/launcher/internal/ledger/history"
)

func (r *report) jobsWithoutAccounts() (jobs []*accountedJob, err error) {
	if !r.asksForOwnJobs() {
		return nil, errNotOurs
	}
	queued, err := r.queuedJobs()
	if err != nil {
		return nil, err
	}
	known := map[string]*accountedJob{}
	for _, job := range queued {
		known[job.row["jobidraw"]] = job
	}
	for id, runs := range r.runs {
		jobs = append(jobs, r.forgottenRuns(runs, known[id])...)
	}
	for id := range r.inUserFile {
		if known[id] == nil && r.runs[id] == nil {
			jobs = append(jobs, &accountedJob{row: row{"jobid": id, "jobidraw": id, "cluster": r.cluster()}})
		}
	}
	jobs = slices.DeleteFunc(append(jobs, queued...), func(job *accountedJob) bool {
		return !r.selects(job) || job.run != nil && !r.folder.WasWrittenSince(*job.run, r.window.from)
	})
	slices.SortStableFunc(jobs, func(a, b *accountedJob) int { return compareText(a.row["jobid"], b.row["jobid"]) })
	return jobs, nil
}

// forgottenRuns has those runs of one id that the controller no longer knows: the latest on each cluster, or all with --duplicates.
func (r *report) forgottenRuns(runs []history.Run, queued *accountedJob) (jobs []*accountedJob) {
	hasLater := map[string]bool{}
	var current *history.Run
	if queued != nil {
		current, hasLater[queued.row["cluster"]] = r.runOf(queued), true
	}
	for _, run := range slices.Backward(runs) {
		if (current == nil || run != *current) && (r.has("duplicates") || !hasLater[run.Cluster]) {
			cells := row{"jobid": cmp.Or(run.ArrayTask, run.Job), "jobidraw": run.Job, "cluster": run.Cluster}
			jobs = slices.Insert(jobs, 0, &accountedJob{row: cells, run: &run})
		}
		hasLater[run.Cluster] = true
	}
	return jobs
}

func (r *report) selectsCluster(name string) bool {
	wanted := splitList(cmp.Or(r.last("clusters").value, r.Env.Get("SLURM_CLUSTERS")))
	if len(wanted) == 0 && !r.has("allclusters") {
		return r.isLocal(name)
	}
	return r.has("allclusters") || slices.Contains(wanted, "all") || slices.Contains(wanted, name)
}

func (r *report) asksForOwnJobs() bool {
	users := r.list("user")
	if len(users) == 0 || slices.Contains(users, ownUID()) {
		return true
	}
	own, err := user.LookupId(ownUID())
	return slices.Contains(users, r.Env.Get("USER")) || err == nil && slices.Contains(users, own.Username)
}

func (r *report) selects(job *accountedJob) bool {
	for name, field := range map[string]string{"name": "jobname", "partition": "partition", "accounts": "account", "qos": "qos"} {
		if wanted := r.list(name); len(wanted) > 0 && !slices.Contains(wanted, job.row[field]) {
			return false
		}
	}
	states := splitList(strings.ToUpper(strings.Join(r.list("state"), ",")))
	return r.selectsCluster(job.row["cluster"]) && (len(r.ids) == 0 || slices.ContainsFunc(jobsIn(r.ids), job.isNamed)) &&
		(len(states) == 0 || slices.Contains(states, job.row["state"]) || slices.Contains(states, job.row["statecompact"])) &&
		(len(r.nodes) == 0 || job.row["state"] == "" || r.nodes.meets(job.row["nodelist"]))
}

// queuedJobs has the user's jobs that have started, with the steps that Slurm runs in them now.
func (r *report) queuedJobs() (jobs []*accountedJob, err error) {
	asked := []string{"JobID", "JobArrayID", "Name", "Partition", "Account", "QOS", "UserName", "UserID", "State", "StateCompact",
		"exit_code", "NodeList", "NumCPUs", "StartTime", "EndTime", "SubmitTime"}
	fields := []string{"jobidraw", "jobid", "jobname", "partition", "account", "qos", "user", "uid", "state", "statecompact",
		"exitcode", "nodelist", "ncpus", "start", "end", "submit"}
	queued, err := r.Queue(asked, "--states=all", "--user="+ownUID())
	if err != nil {
		return nil, err
	}
	steps, err := r.slurmSteps(jobsIn(r.ids)...)
	for _, cells := range namedCells(fields, queued) {
		running := slices.Contains([]string{"RUNNING", "SUSPENDED", "CONFIGURING"}, cells["state"])
		start, end := unixTime(cells["start"]), unixTime(cells["end"])
		if running {
			end = r.now
		}
		if cells["nodelist"] == "" || !r.window.overlaps(start, end) {
			continue
		}
		maps.DeleteFunc(cells, func(_, value string) bool { return value == "(null)" })
		submitted := unixTime(cells["submit"])
		maps.Copy(cells, r.spanCells(start, end, running, number(cells["ncpus"]), len(expand(cells["nodelist"]))))
		cells["exitcode"], cells["submit"] = withSignal(cells["exitcode"]), r.date(submitted)
		cells["cluster"] = r.cluster() // squeue has it only with accounts
		jobs = append(jobs, r.withSteps(&accountedJob{row: cells}, steps))
	}
	return jobs, err
}

// withSignal reads the wait status that older releases give.
func withSignal(exitCode string) string {
	if status, err := strconv.Atoi(exitCode); err == nil {
		return strconv.Itoa(status>>8) + ":" + strconv.Itoa(status&0x7f)
	}
	return exitCode
}

func unixTime(digits string) time.Time { return time.Unix(int64(number(digits)), 0) }

func (r *report) withSteps(job *accountedJob, steps []slurmStep) *accountedJob {
	for _, s := range steps {
		if s.job != job.row["jobidraw"] || s.pending || len(r.nodes) > 0 && !r.nodes.meets(s.nodes) {
			continue
		}
		running := step{Record: history.Record{Running: true}}
		running.Name, running.Nodes, running.Tasks, running.CPUs, running.Started = s.name, s.nodes, number(s.tasks), number(s.cpus), unixTime(s.started)
		cells := r.accountRow(&running, job.row)
		if running.CPUs == 0 { // the controller counts none for the script
			maps.Copy(cells, row{"alloccpus": "", "ncpus": "", "reqcpus": "", "alloctres": "", "cputime": "", "cputimeraw": ""})
		}
		job.steps = append(job.steps, job.name(cells, s.id))
	}
	return job
}
