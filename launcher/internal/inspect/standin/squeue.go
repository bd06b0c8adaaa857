package standin

// This file is `squeue --steps`.

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"glaunch/launcher/internal/cluster/slurm"
)

func squeueSyntax() syntax {
	return syntax{
		"steps s=?", "jobs j=?", "nodelist nodes w=", "sort S=", "noheader h", "long l", "format o=", "Format O=",
		"account A=", "all a", "array r", "hide", "local", "me", "name n=", "noconvert", "partition p=", "qos q=", "states t=", "user users u=",
	}
}

// row has a value for each field, by its name in lower case.
type row map[string]string

func squeue(c *call) error {
	args, err := squeueSyntax().parse(c.args)
	if err != nil || !args.has("steps") {
		return errNotOurs
	}
	jobs, steps, err := squeueSelection(args)
	if err != nil {
		return err
	}
	layout, err := newQueueLayout(args)
	if err != nil {
		return err
	}
	order, sortFields, err := parseSortKeys(args.last("sort").value)
	if err != nil {
		return err
	}
	titles, rows, err := c.askQueue(args, jobs, append(layout.fields(), sortFields...))
	if err != nil {
		return err
	}
	rows, err = c.replaceAgents(rows)
	if err != nil {
		return err
	}
	nodes := newNodeSet(args.last("nodelist").value)
	rows = slices.DeleteFunc(rows, func(r row) bool {
		return len(nodes) > 0 && !nodes.meets(r["nodes"]) || len(steps) > 0 && !slices.ContainsFunc(steps, r.isQueuedAs)
	})
	if args.has("sort") {
		slices.SortStableFunc(rows, func(a, b row) int { return compareRows(order, a, b) })
	}
	if !args.has("noheader") {
		if args.has("long") {
			_, _ = c.stdout.WriteString(c.now.Format("Mon Jan 02 15:04:05 2006\n"))
		}
		if args.has("format") {
			titles["tres-per-step"] = "TRES_PER_JOB" // the title of %b
		}
		rows = slices.Insert(rows, 0, titles)
	}
	for _, r := range rows {
		_, _ = c.stdout.WriteString(layout.line(r))
	}
	return nil
}

// squeueSelection gives an operand to -j, if that has no list of its own, and else to -s.
func squeueSelection(args arguments) (jobs, steps []string, err error) {
	jobs, steps = splitList(args.last("jobs").value), splitList(args.last("steps").value)
	switch {
	case len(args.operands) > 1:
		return nil, nil, errNotOurs
	case len(args.operands) == 1 && args.has("jobs"):
		jobs = splitList(args.operands[0])
	case len(args.operands) == 1:
		steps = splitList(args.operands[0])
	}
	named := len(jobs) > 0
	for _, id := range steps {
		job, step := splitID(id)
		if step == "" {
			return nil, nil, errNotOurs
		}
		if !named {
			jobs = append(jobs, job)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(jobs))), steps, nil
}

// isQueuedAs takes only a number for the step, as the real command does.
func (r row) isQueuedAs(id string) bool {
	wantedJob, wanted := splitID(id)
	wantedJob, _, _ = strings.Cut(wantedJob, "+")
	job, step := splitID(r["stepid"])
	_, isNumbered := stepNumber(step)
	return isNumbered && namesStep(wanted, step) && slices.Contains([]string{job, r["jobid"], r["arrayjobid"]}, wantedJob)
}

// askQueue gets all steps of the selected jobs.
func (c *call) askQueue(args arguments, jobs, fields []string) (titles row, rows []row, err error) {
	fields = slices.Compact(slices.Sorted(slices.Values(append(fields, "stepid", "jobid", "arrayjobid", "stepname", "userid", "nodes"))))
	words := append(args.except("steps", "jobs", "nodelist", "sort", "noheader", "long", "format", "Format"), "--steps", slurm.FieldsOption(fields))
	if len(jobs) > 0 {
		words = append(words, "--jobs="+strings.Join(jobs, ","))
	}
	output, messages, err := c.ask(words...)
	rows = namedCells(fields, slurm.Cells(output, slurm.Separator, len(fields)))
	if err != nil || strings.Contains(messages, "error:") || len(rows) == 0 {
		return nil, nil, errNotOurs
	}
	return rows[0], rows[1:], nil
}

func namedCells(fields []string, cells [][]string) []row {
	rows := make([]row, len(cells))
	for index := range cells {
		rows[index] = make(row, len(fields))
		for at, field := range fields {
			rows[index][field] = cells[index][at]
		}
	}
	return rows
}

// replaceAgents keeps the real command's order of jobs, and within each puts the numbered steps first.
func (c *call) replaceAgents(rows []row) (replaced []row, err error) {
	var jobs []string
	byJob, agents := map[string][]row{}, map[string][]row{}
	for _, r := range rows {
		job := r["jobid"]
		if byJob[job] == nil {
			jobs = append(jobs, job)
		}
		byJob[job] = append(byJob[job], r)
		if r["stepname"] == slurm.AgentStepName && r["userid"] == ownUID() {
			agents[job] = append(agents[job], r)
		}
	}
	leaders, err := c.leadersOf(slices.Collect(maps.Keys(agents)))
	if err != nil {
		return nil, err
	}
	lists := c.stepsOf(slices.Collect(maps.Values(leaders)), request{})
	if len(lists) == 0 {
		return nil, errNotOurs
	}
	for _, job := range jobs {
		if list := lists[leaders[job]]; list != nil {
			byJob[job] = c.queueRows(list, byJob[job], agents[job])
		}
		replaced = append(replaced, byJob[job]...)
	}
	return replaced, nil
}

// leadersOf maps each job to the one that has its ledger. They differ for the later components of a heterogeneous job.
func (c *call) leadersOf(jobs []string) (map[string]string, error) {
	leaders := map[string]string{}
	for _, job := range jobs {
		leaders[job] = job
	}
	if !slices.ContainsFunc(jobs, func(job string) bool { return !c.isInside(job) }) {
		return leaders, nil
	}
	rows, err := c.Queue([]string{"JobID", "JobArrayID"}, "--user="+ownUID())
	for _, ids := range rows {
		if leaders[ids[0]] != "" {
			leaders[ids[0]] = slurm.Leader(ids[0], ids[1])
		}
	}
	return leaders, err
}

// queueRows takes what a step has from its job, such as the partition, from the agents' row.
func (c *call) queueRows(list *stepList, slurms, agents []row) (rows []row) {
	job, _ := splitID(agents[0]["stepid"])
	nodes := nodeSet{}
	for _, r := range agents {
		maps.Copy(nodes, newNodeSet(r["nodes"]))
	}
	for _, s := range list.running {
		if !s.HandedOver && nodes.hasFirst(s.Nodes) {
			rows = append(rows, c.queueRow(s, job, agents[0]))
		}
	}
	for _, r := range slurms {
		if listed := list.listAs(stepOf(r["stepid"]), r["stepname"]); listed != "" {
			r["stepid"] = job + "." + listed
			rows = append(rows, r)
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return compareText(a["stepid"], b["stepid"]) })
	return rows
}

func (c *call) queueRow(s *step, job string, agents row) row {
	limit := "UNLIMITED"
	if s.limit() > 0 {
		limit = shortClock(s.limit())
	}
	r := maps.Clone(agents)
	for field := range r {
		if strings.Contains(field, "-per-") { // what the agents asked for, such as tres-per-node
			r[field] = "(null)"
		}
	}
	maps.Copy(r, row{
		"stepid": job + "." + strconv.Itoa(s.Step), "stepname": s.Name, "nodes": s.Nodes,
		"numtasks": strconv.Itoa(s.Tasks), "numcpus": strconv.Itoa(s.CPUs),
		"starttime": c.date(s.Started), "timeused": shortClock(c.now.Truncate(time.Second).Sub(s.Started.Truncate(time.Second))), "timelimit": limit,
	})
	return r
}
