package standin

// This file makes sacct's row for a step.

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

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
	maps.Copy(cells, row{"jobname": s.Name, "totalcpu": cpuClock(seconds(s.CPUSeconds)), "submitline": strings.Join(s.Command, " ")})
	for _, field := range []string{"account", "associd", "cluster", "dbindex", "sluid", "originalsluid"} {
		cells[field] = job[field]
	}
	if s.LargestRank != nil && s.Tasks > 0 {
		maps.Copy(cells, row{
			"maxrss": r.units.size(s.PeakMemoryKB, 0), "maxrssnode": s.LargestNode, "maxrsstask": strconv.Itoa(*s.LargestRank),
			"averss": r.units.size(s.SummedPeakKB/int64(s.Tasks), 0), "avecpu": fullClock(seconds(s.CPUSeconds / float64(s.Tasks))),
		})
	}
	if s.limit() > 0 && r.release() >= releaseWithStepLimits {
		cells["timelimit"], cells["timelimitraw"] = fullClock(s.limit()), strconv.Itoa(int(s.limit().Minutes()))
	}
	return cells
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
