package standin

// This file gives sacct its jobs at a site that keeps no accounts: from the controller while it remembers them, and else from GLAUNCH_HISTORY.

import (
	"maps"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"
)

func (r *report) jobsWithoutAccounts() (jobs []*accountedJob, err error) {
	if !r.asksForOwnJobs() {
		return nil, errNotOurs
	}
	if jobs, err = r.queuedJobs(); err != nil {
		return nil, err
	}
	for id := range r.kept {
		if !slices.ContainsFunc(jobs, func(job *accountedJob) bool { return job.leader() == id }) {
			jobs = append(jobs, &accountedJob{row: row{"jobid": id, "jobidraw": id}})
		}
	}
	slices.SortFunc(jobs, func(a, b *accountedJob) int { return compareText(a.row["jobid"], b.row["jobid"]) })
	return slices.DeleteFunc(jobs, func(job *accountedJob) bool { return !r.selects(job) }), nil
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
	return (len(r.ids) == 0 || slices.ContainsFunc(jobsIn(r.ids), job.isNamed)) &&
		(len(states) == 0 || slices.Contains(states, job.row["state"]) || slices.Contains(states, job.row["statecompact"])) &&
		(len(r.nodes) == 0 || job.row["state"] == "" || r.nodes.meets(job.row["nodelist"]))
}

// queuedJobs has the user's jobs that have started, with the steps that Slurm runs in them now.
func (r *report) queuedJobs() (jobs []*accountedJob, err error) {
	asked := []string{"JobID", "JobArrayID", "Name", "Partition", "Account", "QOS", "Cluster", "UserName", "UserID", "State", "StateCompact",
		"exit_code", "NodeList", "NumCPUs", "StartTime", "EndTime"}
	fields := []string{"jobidraw", "jobid", "jobname", "partition", "account", "qos", "cluster", "user", "uid", "state", "statecompact",
		"exitcode", "nodelist", "ncpus", "start", "end"}
	queued, err := r.Queue(asked, "--states=all", "--user="+ownUID())
	if err != nil {
		return nil, err
	}
	steps, err := r.slurmSteps()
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
		maps.Copy(cells, r.spanCells(start, end, running, number(cells["ncpus"]), len(expand(cells["nodelist"]))))
		cells["exitcode"] = withSignal(cells["exitcode"])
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
		if s.job != job.row["jobidraw"] || len(r.nodes) > 0 && !r.nodes.meets(s.nodes) {
			continue
		}
		running := step{Running: true}
		running.Name, running.Nodes, running.Tasks, running.CPUs, running.Started = s.name, s.nodes, number(s.tasks), number(s.cpus), unixTime(s.started)
		cells := r.accountRow(&running, job.row)
		if running.CPUs == 0 { // the controller counts none for the script
			maps.Copy(cells, row{"alloccpus": "", "ncpus": "", "reqcpus": "", "alloctres": "", "cputime": "", "cputimeraw": ""})
		}
		job.steps = append(job.steps, job.name(cells, s.id))
	}
	return job
}
