package step

// This file gathers what --report tells when the step has ended.

import (
	"slices"
	"syscall"
	"time"

	"glaunch/launcher/internal/inspect/diagnosis"
	"glaunch/launcher/internal/node"
)

// runRecord is nil unless a report was asked for.
type runRecord struct {
	diagnosis.Run
	started time.Time
}

func (v *supervision) startReport() {
	if !v.request.Report {
		return
	}
	v.record = &runRecord{diagnosis.Run{Name: "step " + v.name()}, time.Now()}
	for part := range v.booking.Plan.Nodes {
		v.record.Nodes = append(v.record.Nodes, diagnosis.NodeRun{Name: v.nodeName(part)})
	}
}

// noteForReport sees a node's report before the rules for ending do, so that a failure is not taken for its own consequence.
func (v *supervision) noteForReport(part int, report *node.Report) {
	switch {
	case v.record == nil:
	case report.Kind == node.Exited:
		v.record.Exits = append(v.record.Exits, diagnosis.Exit{
			Rank: report.Rank, Node: v.nodeName(part), CPUTime: report.CPUTime, PeakMemoryKB: report.PeakMemoryKB,
			After: time.Since(v.record.started), Failure: failureOf(report), Killed: v.isEnding() && !crashed(report),
		})
	case report.Kind == node.Failed && !v.isEnding():
		v.record.Cause = report.Reason
	case report.Kind == node.Lost && !v.isEnding():
		v.record.Cause = v.nodeName(part) + " was lost"
	case report.Profile != nil:
		v.record.Nodes[part].Profile = *report.Profile
	}
}

// crashed tells a death that is the rank's own, though the news of it came late, as it does after a core dump.
func crashed(report *node.Report) bool {
	faults := []syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL}
	return report.OutOfMemory || report.Status.Signaled() && slices.Contains(faults, report.Status.Signal())
}

func failureOf(report *node.Report) string {
	if report.Status == 0 && !report.OutOfMemory {
		return ""
	}
	return new(exits).weigh(*report)
}

func (v *supervision) printReport() {
	if v.record != nil {
		v.record.Elapsed = time.Since(v.record.started)
		v.printLines(diagnosis.Report(&v.record.Run))
	}
}
