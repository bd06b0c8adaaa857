package standin

// This file is sstat.

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"glaunch/launcher/internal/cluster/slurm"
)

func sstatSyntax() syntax {
	return syntax{"jobs j=", "allsteps a", "format fields o=", "pidformat i", "noheader n", "parsable p", "parsable2 P", "noconvert"}
}

// status is one call of sstat.
type status struct {
	*call
	arguments
	fields   []string
	lists    map[string]*stepList // by job
	slurms   []slurmStep
	messages string // follow the table
}

func sstat(c *call) error {
	args, err := sstatSyntax().parse(c.args)
	if err != nil {
		return err
	}
	s, ids := &status{call: c, arguments: args}, append(args.list("jobs"), splitList(strings.Join(args.operands, ","))...)
	if err := s.findJobs(jobsIn(ids)); err != nil {
		return err
	}
	columns, err := s.columns()
	if err != nil {
		return err
	}
	s.fields = append(fieldsOf(columns), "jobid")
	var rows []row
	for _, id := range ids {
		rows = append(rows, s.rowsOf(id)...)
	}
	c.printTable(args, columns, slices.Values(rows))
	c.relay(s.messages)
	return nil
}

func (s *status) findJobs(jobs []string) (err error) {
	s.slurms, err = s.slurmSteps(jobs...)
	if err != nil {
		return errNotOurs
	}
	leaders, err := s.leadersOf(slices.DeleteFunc(jobs, func(job string) bool { return len(s.agentsNodes(job)) == 0 }))
	if err != nil {
		return err
	}
	lists := s.stepsOf(slices.Collect(maps.Values(leaders)), request{Measured: true})
	if len(lists) == 0 {
		return errNotOurs
	}
	s.lists = map[string]*stepList{}
	for job, leader := range leaders {
		s.lists[job] = lists[leader]
	}
	return nil
}

func (s *status) agentsNodes(job string) nodeSet {
	nodes := nodeSet{}
	for _, step := range s.slurms {
		if step.job == job && step.isAgents() {
			maps.Copy(nodes, newNodeSet(step.nodes))
		}
	}
	return nodes
}

// columns has the real command read the format, and print its titles for a step that no job has.
func (s *status) columns() ([]column, error) {
	job := slices.Min(slices.Collect(maps.Keys(s.lists)))
	header, _, err := s.ask(append(s.except("jobs", "allsteps", "noheader", "parsable"), "--parsable2", "--jobs="+job+".2000000000")...)
	if err != nil {
		return nil, errNotOurs
	}
	names := strings.Split(strings.TrimSpace(header), "|")
	for index, given := range s.list("format") {
		if _, width, hasWidth := strings.Cut(given, "%"); hasWidth && len(s.list("format")) == len(names) {
			names[index] += "%" + width
		}
	}
	return chooseColumns(names, knownColumns(statusFields+" "+accountFields))
}

// rowsOf takes a job alone to mean its lowest numbered step, or all of them with --allsteps.
func (s *status) rowsOf(id string) (rows []row) {
	job, wanted := splitID(id)
	list := s.lists[job]
	if list == nil {
		return s.askReal(id)
	}
	running := s.runningSteps(job, list)
	ids := slices.SortedFunc(maps.Keys(running), func(a, b string) int { return cmp.Or(compareSteps(a, b), cmp.Compare(a, b)) })
	switch {
	case wanted != "":
		ids = slices.DeleteFunc(ids, func(id string) bool { return !namesStep(wanted, id) })
		if len(ids) == 0 {
			s.messages += "sstat: error: StepId=" + id + " not found running.\n"
		}
	case !s.has("allsteps"):
		ids = slices.DeleteFunc(ids, func(id string) bool { return compareSteps(id, "0") < 0 })
		ids = ids[:min(1, len(ids))]
	}
	for _, id := range ids {
		for _, cells := range running[id]() {
			cells["jobid"] = job + "." + id
			rows = append(rows, cells)
		}
	}
	return rows
}

// runningSteps has the way to each one's rows, by its listed id.
func (s *status) runningSteps(job string, list *stepList) map[string]func() []row {
	running, nodes := map[string]func() []row{}, s.agentsNodes(job)
	for _, step := range s.slurms {
		if id := list.listAs(step.id, step.name); step.job == job && id != "" && !step.pending {
			running[id] = func() []row { return s.askReal(job+"."+step.id, "allsteps") }
		}
	}
	for _, step := range list.running {
		if !step.HandedOver && nodes.hasFirst(step.Nodes) {
			running[strconv.Itoa(step.Step)] = func() []row { return s.statusRows(step) }
		}
	}
	return running
}

func (s *status) askReal(id string, without ...string) []row {
	words := append(s.except(append(without, "jobs", "format", "noheader", "parsable", "parsable2")...),
		"--noheader", "--parsable", "--format="+strings.Join(s.fields, ","), "--jobs="+id)
	output, messages, _ := s.ask(words...) // it tells of a failure in its messages
	s.messages += messages
	return namedCells(s.fields, slurm.Cells(output, "|", len(s.fields)))
}

// statusRows is one row, or one for each node with --pidformat.
func (s *status) statusRows(of *step) (rows []row) {
	slices.SortFunc(of.Ranks, func(a, b rank) int { return a.Number - b.Number })
	if !s.has("pidformat") {
		return []row{s.statusRow(of, of.Nodes, of.Ranks)}
	}
	byNode := map[string][]rank{}
	for _, r := range of.Ranks {
		byNode[r.Node] = append(byNode[r.Node], r)
	}
	for _, node := range expand(of.Nodes) {
		rows = append(rows, s.statusRow(of, node, byNode[node]))
	}
	return rows
}

func (s *status) statusRow(of *step, nodes string, ranks []rank) row {
	sizes := units{raw: s.has("noconvert")}
	cells := requestCells(of, sizes)
	cells["nodelist"] = nodes
	if len(ranks) == 0 {
		return cells
	}
	var pids []string
	var total rank
	for _, r := range ranks {
		pids, total.CPUTime, total.MemoryKB = append(pids, strconv.Itoa(r.PID)), total.CPUTime+r.CPUTime, total.MemoryKB+r.MemoryKB
	}
	largest := slices.MaxFunc(ranks, func(a, b rank) int { return cmp.Compare(a.PeakKB, b.PeakKB) })
	idlest := slices.MinFunc(ranks, func(a, b rank) int { return cmp.Compare(a.CPUTime, b.CPUTime) })
	maps.Copy(cells, row{
		"pids": strings.Join(pids, ","), "averss": sizes.measured(total.MemoryKB / int64(len(ranks))), "avecpu": fullClock(total.CPUTime / time.Duration(len(ranks))),
		"maxrss": sizes.measured(largest.PeakKB), "maxrssnode": largest.Node, "maxrsstask": strconv.Itoa(largest.Number),
		"mincpu": fullClock(idlest.CPUTime), "mincpunode": idlest.Node, "mincputask": strconv.Itoa(idlest.Number),
	})
	return cells
}
