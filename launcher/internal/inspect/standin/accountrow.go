package standin

// This file makes sacct's row for a step.

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/protocol"
)

// The Slurm releases, of those tested, in which sacct's output changed.
const (
	releaseWithHashedDates   = 2411
	releaseWithFullExitCodes = 2605
	releaseWithStepLimits    = 2605
)

// accountRow leaves empty what glaunch does not measure, as Slurm does at a site that gathers no figures.
func (r *report) accountRow(s *step, job row) row {
	cells := r.spanCells(s.Started, s.end(r.now), s.Running, s.CPUs, len(expand(s.Nodes)))
	cells["state"], cells["exitcode"] = r.outcome(s)
	maps.Copy(cells, requestCells(s, r.units))
	maps.Copy(cells, row{"jobname": s.Name, "submitline": strings.Join(s.Command, " ")})
	for _, field := range []string{"account", "associd", "cluster", "dbindex", "sluid", "originalsluid"} {
		cells[field] = job[field]
	}
	maps.Copy(cells, r.usageCells(s))
	if s.limit() > 0 && r.release() >= releaseWithStepLimits {
		cells["timelimit"], cells["timelimitraw"] = fullClock(s.limit()), strconv.Itoa(int(s.limit().Minutes()))
	}
	return cells
}

// usageCells has the figures of CPU time and memory, where they are known.
func (r *report) usageCells(s *step) row {
	cells := row{"totalcpu": cpuClock(seconds(s.CPUSeconds))}
	if s.SystemSeconds != nil {
		cells["usercpu"], cells["systemcpu"] = cpuClock(seconds(s.CPUSeconds-*s.SystemSeconds)), cpuClock(seconds(*s.SystemSeconds))
	} else if s.CPUSeconds == 0 {
		cells["usercpu"], cells["systemcpu"] = cpuClock(0), cpuClock(0)
	}
	if s.Tasks == 0 || s.CPUSeconds == 0 && s.LargestRank == nil {
		return cells
	}
	var mostMemory *history.Extreme
	if s.LargestRank != nil {
		mostMemory = &history.Extreme{Value: float64(s.PeakMemoryKB), Rank: *s.LargestRank, Node: s.LargestNode}
	}
	mostCPU, leastCPU, leastMemory := s.MostCPU, s.LeastCPU, s.LeastMemory
	if s.Tasks == 1 {
		mostCPU = &history.Extreme{Value: s.CPUSeconds, Node: s.Nodes}
		leastCPU, leastMemory = mostCPU, mostMemory
	}
	clock := func(value float64) string { return fullClock(seconds(value)) }
	size := func(value float64) string { return r.units.measured(int64(value)) }
	cells.addUsage("cpu", s.CPUSeconds, s.Tasks, clock, mostCPU, leastCPU)
	cells.addUsage("mem", float64(s.SummedPeakKB), s.Tasks, size, mostMemory, leastMemory)
	cells["avecpu"] = clock(s.CPUSeconds / float64(s.Tasks))
	if s.SummedPeakKB > 0 {
		cells["averss"] = size(float64(s.SummedPeakKB) / float64(s.Tasks))
	}
	if mostMemory != nil {
		cells["maxrss"], cells["maxrssnode"], cells["maxrsstask"] = size(mostMemory.Value), mostMemory.Node, strconv.Itoa(mostMemory.Rank)
	}
	if leastCPU != nil {
		cells["mincpu"], cells["mincpunode"], cells["mincputask"] = clock(leastCPU.Value), leastCPU.Node, strconv.Itoa(leastCPU.Rank)
	}
	return cells
}

// addUsage adds one resource to the TRESUsageIn fields.
func (r row) addUsage(resource string, total float64, tasks int, format func(float64) string, most, least *history.Extreme) {
	add := func(field, value string) {
		r["tresusagein"+field] = strings.TrimPrefix(r["tresusagein"+field]+","+resource+"="+value, ",")
	}
	if total > 0 {
		add("tot", format(total))
		add("ave", format(total/float64(tasks)))
	}
	for field, extreme := range map[string]*history.Extreme{"max": most, "min": least} {
		if extreme != nil {
			add(field, format(extreme.Value))
			add(field+"node", extreme.Node)
			add(field+"task", strconv.Itoa(extreme.Rank))
		}
	}
}

// requestCells has the fields that sacct and sstat share.
func requestCells(s *step, sizes units) row {
	return row{
		"nodelist": s.Nodes, "ntasks": strconv.Itoa(s.Tasks), "alloctres": sizes.resources(s),
		"reqcpufreq": "Unknown", "reqcpufreqgov": "Unknown", "reqcpufreqmin": "Unknown", "reqcpufreqmax": "Unknown",
	}
}

// spanCells has the fields that follow from how much a job or step held, and for how long.
func (r *report) spanCells(start, end time.Time, running bool, cpus, nodes int) row {
	elapsed := max(0, end.Unix()-start.Unix())
	started, ended, cpuCount, nodeCount := r.date(start), r.date(end), strconv.Itoa(cpus), strconv.Itoa(nodes)
	if running {
		ended = "Unknown"
	}
	return row{
		"start": started, "submit": started, "eligible": started, "end": ended, "suspended": fullClock(0),
		"elapsed": fullClock(time.Duration(elapsed) * time.Second), "elapsedraw": strconv.FormatInt(elapsed, 10),
		"cputime": fullClock(time.Duration(elapsed*int64(cpus)) * time.Second), "cputimeraw": strconv.FormatInt(elapsed*int64(cpus), 10),
		"alloccpus": cpuCount, "ncpus": cpuCount, "reqcpus": cpuCount, "allocnodes": nodeCount, "nnodes": nodeCount, "reqnodes": nodeCount,
	}
}

// outcome gives the state, and the exit code with the signal.
func (r *report) outcome(s *step) (state, exitCode string) {
	state = map[protocol.Ending]string{
		protocol.Signalled: "CANCELLED", protocol.Cancelled: "CANCELLED by " + ownUID(),
		protocol.TimedOut: "TIMEOUT", protocol.NodeLost: "NODE_FAIL",
	}[s.Ending]
	if state == "" && s.Ending != "" && s.Ending != protocol.OutOfMemory { // a plugin ended it
		state = "CANCELLED"
	}
	switch code := s.Status; {
	case s.Running:
		return "RUNNING", "0:0"
	case s.Lost:
		return "CANCELLED", "0:9"
	case s.Ending == protocol.OutOfMemory:
		return "OUT_OF_MEMORY", "0:125"
	case code == 0:
		return cmp.Or(state, "COMPLETED"), "0:0"
	case code > 128 && state != "":
		return state, fmt.Sprintf("0:%d", code-128)
	case code >= 128 && r.release() < releaseWithFullExitCodes:
		return "FAILED", fmt.Sprintf("%d:0", code-128)
	default:
		return cmp.Or(state, "FAILED"), fmt.Sprintf("%d:0", code)
	}
}
