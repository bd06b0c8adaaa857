package standin

// This file is sacct.

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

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
		"duplicates D", "clusters M=", "allclusters L",
	}
}

// accountedJob is a job's row, and the rows of the steps that Slurm knows.
type accountedJob struct {
	row
	steps []row
	run   *history.Run // if it has a kept file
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
	folder      history.Folder
	runs        map[string][]history.Run // in the folder, by the job's number
	inUserFile  map[string]bool          // the jobs that GLAUNCH_HISTORY has
	live        map[string]reply         // from the running jobs
	lists       map[string]*stepList     // made of those, for a job's several components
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
	r.findRecords()
	if !r.hasAccounts {
		if jobs, err = r.jobsWithoutAccounts(); err != nil {
			return err
		}
	}
	if !r.findSteps(jobs) {
		return errNotOurs
	}
	c.relay(messages)
	c.printTable(r.arguments, columns, func(yield func(row) bool) {
		for _, job := range jobs {
			r.printJob(job, func(cells row) { yield(cells) })
		}
	})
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
	fields = slices.Compact(slices.Sorted(slices.Values(append(fields, "jobid", "jobidraw", "jobname", "state", "nodelist", "end", "cluster", "submit"))))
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
		if job := jobOf(id); !slices.Contains(jobs, job) {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// printJob leaves out a job's own row if -j names only steps of it.
func (r *report) printJob(job *accountedJob, show func(row)) {
	var wanted []string
	for _, id := range r.ids {
		if job.isNamed(jobOf(id)) {
			wanted = append(wanted, stepOf(id))
		}
	}
	whole := len(wanted) == 0 || slices.Contains(wanted, "")
	isWanted := func(id string) bool {
		return whole || slices.ContainsFunc(wanted, func(step string) bool { return namesStep(step, id) })
	}
	if whole && job.row["state"] != "" { // else only its steps are known
		show(job.row)
	}
	list, err := r.listOf(job, isWanted)
	rows := slices.Values(job.steps)
	if list != nil {
		rows = r.merge(job, list)
	}
	for cells := range rows {
		if isWanted(stepOf(cells["jobid"])) {
			show(cells)
		}
	}
	if list != nil && r.lists[job.leader()] != list {
		err = list.ended.Close()
	}
	if err != nil {
		r.fail(1, err.Error())
	}
}

// merge prefers Slurm's own row for a step that was handed over, since only Slurm has measured it.
func (r *report) merge(job *accountedJob, list *stepList) iter.Seq[row] {
	var slurms []row
	known := map[int]bool{}
	for _, cells := range job.steps {
		id := stepOf(cells["jobid"])
		if listed := list.listAs(id, cells["jobname"]); listed != "" {
			slurms = append(slurms, job.name(cells, listed))
		}
		if number, isNumbered := stepNumber(id); isNumbered {
			known[number] = true
		}
	}
	slices.SortStableFunc(slurms, func(a, b row) int { return compareSteps(stepOf(a["jobid"]), stepOf(b["jobid"])) })
	component, heterogeneous := newNodeSet(job.row["nodelist"]), strings.Contains(job.row["jobid"], "+")
	return func(yield func(row) bool) {
		for s := range list.all() {
			id := strconv.Itoa(s.Step)
			for ; len(slurms) > 0 && compareSteps(stepOf(slurms[0]["jobid"]), id) <= 0; slurms = slurms[1:] {
				if !yield(slurms[0]) {
					return
				}
			}
			r.endWithJob(s, job)
			switch {
			case s.HandedOver && known[*s.SlurmStep], heterogeneous && !component.hasFirst(s.Nodes):
			case len(r.nodes) > 0 && !r.nodes.meets(s.Nodes), !r.window.overlaps(s.Started, s.end(r.now)):
			default:
				if !yield(job.name(r.accountRow(s, job.row), id)) {
					return
				}
			}
		}
		slices.Values(slurms)(yield)
	}
}

// endWithJob ends a step that has no record of its end, once its job is over: Slurm has killed it.
func (r *report) endWithJob(s *step, job *accountedJob) {
	if !s.Running || job.isRunning() {
		return
	}
	end, err := time.ParseInLocation(dateLayout, job.row["end"], time.Local)
	if !s.HasStatus() && err == nil {
		s.RunSeconds = max(0, end.Sub(s.Started).Seconds())
	}
	s.Running, s.Ending, s.Status = false, protocol.JobEnded, cmp.Or(s.Status, 128+int(syscall.SIGKILL))
}

// isRunning may also mean pending, since the accounts lag behind.
func (j *accountedJob) isRunning() bool { return j.row["end"] == "Unknown" }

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
