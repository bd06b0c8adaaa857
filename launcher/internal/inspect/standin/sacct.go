package standin

// This file is sacct.

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/protocol"
)

const (
	defaultAccountFormat = "jobid,jobname,partition,account,alloccpus,state,exitcode"
	briefAccountFormat   = "jobid,state,exitcode"
	longAccountFormat    = "jobid,jobidraw,jobname,partition,maxvmsize,maxvmsizenode,maxvmsizetask,avevmsize,maxrss,maxrssnode,maxrsstask,averss," +
		"maxpages,maxpagesnode,maxpagestask,avepages,mincpu,mincpunode,mincputask,avecpu,ntasks,alloccpus,elapsed,state,exitcode,avecpufreq," +
		"reqcpufreqmin,reqcpufreqmax,reqcpufreqgov,reqmem,consumedenergy,maxdiskread,maxdiskreadnode,maxdiskreadtask,avediskread,maxdiskwrite," +
		"maxdiskwritenode,maxdiskwritetask,avediskwrite,reqtres,alloctres,tresusageinave,tresusageinmax,tresusageinmaxnode,tresusageinmaxtask," +
		"tresusageinmin,tresusageinminnode,tresusageinmintask,tresusageintot,tresusageoutmax,tresusageoutmaxnode,tresusageoutmaxtask," +
		"tresusageoutave,tresusageouttot"
)

func sacctSyntax() syntax {
	return syntax{
		"jobs j=", "format fields o=", "brief b", "long l", "noheader n", "parsable p", "parsable2 P", "delimiter=", "units=", "noconvert",
		"name=", "state s=", "nodelist N=", "starttime S=", "endtime E=", "user uid u=", "allusers a", "partition r=", "accounts A=", "qos q=", "local",
	}
}

// accountedJob is a job's row, and the rows of the steps that Slurm knows.
type accountedJob struct {
	row
	steps []row
}

func (j *accountedJob) leader() string { return slurm.Leader(j.row["jobidraw"], j.row["jobid"]) }

// report is one call of sacct.
type report struct {
	*call
	arguments
	units       units
	window      window
	nodes       nodeSet
	ids         []string // from -j
	hasAccounts bool
	kept        map[string][]history.Record // in GLAUNCH_HISTORY, by job
}

func sacct(c *call) error {
	r, err := newReport(c)
	if err != nil {
		return err
	}
	columns, err := r.columns()
	if err != nil {
		return err
	}
	jobs, messages, err := r.askAccounts(fieldsOf(columns))
	if err != nil {
		return err
	}
	r.readKept()
	if !r.hasAccounts {
		if jobs, err = r.jobsWithoutAccounts(); err != nil {
			return err
		}
	}
	lists, err := r.stepLists(jobs)
	if err != nil {
		return err
	}
	var rows []row
	for _, job := range jobs {
		if list := lists[job.leader()]; list != nil {
			job.steps = r.merge(job, list)
		}
		rows = append(rows, r.chosenRows(job)...)
	}
	c.relay(messages)
	c.printTable(r.arguments, columns, rows)
	return nil
}

func newReport(c *call) (*report, error) {
	args, err := sacctSyntax().parse(c.args)
	if err != nil || len(args.operands) > 0 {
		return nil, errNotOurs
	}
	r := &report{call: c, arguments: args, ids: args.list("jobs"), nodes: newNodeSet(args.last("nodelist").value)}
	r.units = units{strings.ToUpper(args.last("units").value), args.has("noconvert")}
	if len(r.units.letter) > 1 || !strings.Contains(sizeUnits, r.units.letter) {
		return nil, errNotOurs
	}
	r.window, err = newWindow(args, c.now)
	return r, err
}

func (r *report) columns() ([]column, error) {
	names := r.list("format")
	if r.has("long") {
		names = append(names, splitList(longAccountFormat)...)
	} else if r.has("brief") {
		names = append(names, splitList(briefAccountFormat)...)
	}
	if len(names) == 0 {
		names = splitList(cmp.Or(r.Env.Get("SACCT_FORMAT"), defaultAccountFormat))
	}
	known := knownColumns(accountFields)
	if at := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, "all") }); at >= 0 {
		listed, _, err := r.ask("--helpformat") // they differ between releases
		if err != nil {
			listed = strings.Join(fieldsOf(known), " ")
		}
		names = slices.Replace(names, at, at+1, strings.Fields(listed)...)
	}
	return chooseColumns(names, known)
}

// askAccounts gets all steps of the selected jobs.
func (r *report) askAccounts(fields []string) (jobs []*accountedJob, messages string, err error) {
	fields = slices.Compact(slices.Sorted(slices.Values(append(fields, "jobid", "jobidraw", "jobname", "state", "nodelist", "end"))))
	words := append(r.except("jobs", "format", "brief", "long", "noheader", "parsable", "parsable2", "delimiter"),
		"--noheader", "--parsable", "--delimiter="+slurm.Separator, "--format="+strings.Join(fields, ","))
	if len(r.ids) > 0 {
		words = append(words, "--jobs="+strings.Join(jobsIn(r.ids), ","))
	}
	output, messages, err := r.ask(words...)
	if err != nil && strings.Contains(messages, "accounting storage is disabled") {
		return nil, "", nil
	} else if err != nil {
		return nil, "", errNotOurs
	}
	r.hasAccounts = true
	for _, cells := range namedCells(fields, slurm.Cells(output, slurm.Separator, len(fields))) {
		if stepOf(cells["jobid"]) == "" {
			jobs = append(jobs, &accountedJob{row: cells})
		} else if len(jobs) > 0 {
			jobs[len(jobs)-1].steps = append(jobs[len(jobs)-1].steps, cells)
		}
	}
	return jobs, messages, nil
}

func jobsIn(ids []string) (jobs []string) {
	for _, id := range ids {
		if job, _ := splitID(id); !slices.Contains(jobs, job) {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// readKept keeps only the latest run of a job that was requeued, which shows by using a step's id again.
func (r *report) readKept() {
	path := r.Env.Get(protocol.HistoryVariable)
	if path == "" {
		return
	}
	records, err := history.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.say("warning: " + err.Error())
	}
	r.kept = map[string][]history.Record{}
	seen := map[string]map[int]bool{}
	for _, record := range records {
		job, isSlurms := strings.CutPrefix(record.Job, "job ")
		if !isSlurms {
			continue
		}
		if seen[job] == nil || seen[job][record.Step] {
			seen[job], r.kept[job] = map[int]bool{}, nil
		}
		seen[job][record.Step], r.kept[job] = true, append(r.kept[job], record)
	}
}

// stepLists asks the running jobs, and has GLAUNCH_HISTORY for the others.
func (r *report) stepLists(jobs []*accountedJob) (map[string]*stepList, error) {
	var running []string // or pending, since the accounts lag behind
	for _, job := range jobs {
		if job.row["end"] == "Unknown" || r.isInside(job.leader()) {
			running = append(running, job.leader())
		}
	}
	running, err := r.withAgents(running)
	if err != nil {
		r.say("warning: glaunch's running steps are out of reach: " + err.Error())
	}
	lists := r.stepsOf(running, request{Ended: true})
	for _, job := range jobs {
		if records := r.kept[job.leader()]; lists[job.leader()] == nil && len(records) > 0 && job.row["state"] != "PENDING" {
			lists[job.leader()] = newStepList(fromHistory(records))
		}
	}
	if len(lists) == 0 {
		return nil, errNotOurs
	}
	return lists, nil
}

// merge prefers Slurm's own row for a step that was handed over, since only Slurm has measured it.
func (r *report) merge(job *accountedJob, list *stepList) (rows []row) {
	known := map[int]bool{}
	for _, cells := range job.steps {
		id := stepOf(cells["jobid"])
		if listed := list.listAs(id, cells["jobname"]); listed != "" {
			rows = append(rows, job.name(cells, listed))
		}
		if number, isNumbered := stepNumber(id); isNumbered {
			known[number] = true
		}
	}
	component, heterogeneous := newNodeSet(job.row["nodelist"]), strings.Contains(job.row["jobid"], "+")
	for _, s := range list.steps {
		switch {
		case s.HandedOver && known[*s.SlurmStep], heterogeneous && !component.hasFirst(s.Nodes):
		case len(r.nodes) > 0 && !r.nodes.meets(s.Nodes), !r.window.overlaps(s.Started, s.end(r.now)):
		default:
			rows = append(rows, job.name(r.accountRow(s, job.row), strconv.Itoa(s.listed)))
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return compareSteps(stepOf(a["jobid"]), stepOf(b["jobid"])) })
	return rows
}

// name gives a step's row its ids.
func (j *accountedJob) name(cells row, step string) row {
	maps.Copy(cells, row{"jobid": j.row["jobid"] + "." + step, "jobidraw": j.row["jobidraw"] + "." + step})
	return cells
}

// isNamed takes the job's own number, its id in an array or a heterogeneous job, and the id of that whole.
func (j *accountedJob) isNamed(id string) bool {
	shown := j.row["jobid"]
	return id == j.row["jobidraw"] || id == shown || strings.HasPrefix(shown, id+"_") || strings.HasPrefix(shown, id+"+")
}

// chosenRows leaves out a job's own row if -j names only steps of it.
func (r *report) chosenRows(job *accountedJob) []row {
	var wanted []string
	for _, id := range r.ids {
		if named, step := splitID(id); job.isNamed(named) {
			wanted = append(wanted, step)
		}
	}
	if len(wanted) > 0 && !slices.Contains(wanted, "") {
		return slices.DeleteFunc(job.steps, func(cells row) bool {
			return !slices.ContainsFunc(wanted, func(step string) bool { return namesStep(step, stepOf(cells["jobid"])) })
		})
	}
	if job.row["state"] == "" { // only its steps are known
		return job.steps
	}
	return append([]row{job.row}, job.steps...)
}
