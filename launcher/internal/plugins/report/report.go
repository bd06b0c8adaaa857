// Package report is --report: what a step's ranks used and wasted, told when it has ended.
package report

// This file is the launcher's half.

import (
	"time"

	"glaunch/launcher/internal/inspect/diagnosis"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
)

const name = "report"

// Launcher gathers the exits and the nodes' profiles.
func Launcher() step.Plugin { return step.Plugin{Name: name, Begin: begin} }

type record struct {
	diagnosis.Run
	started time.Time
}

func begin(s *step.Step) *step.Hooks {
	if s.Request.Plugins.Find(name) == nil {
		return nil
	}
	r := &record{}
	return &step.Hooks{
		Settings: func(*step.Try) any { return &struct{}{} },
		OnStart:  r.start, OnExit: r.noteExit, AfterTry: r.print,
		OnMessage: func(_ *step.Try, part int, message protocol.PluginMessage) { message.Unpack(&r.Nodes[part].Profile) },
	}
}

func (r *record) start(t *step.Try) {
	*r = record{diagnosis.Run{Name: "step " + t.Name()}, time.Now()}
	for _, node := range t.Result.Nodes {
		r.Nodes = append(r.Nodes, diagnosis.NodeRun{Name: node})
	}
}

func (r *record) noteExit(t *step.Try, part int, exit protocol.TaskExit) {
	r.Exits = append(r.Exits, diagnosis.Exit{Rank: exit.Rank, Node: t.NodeName(part), CPUTime: exit.CPUTime, PeakMemoryKB: exit.PeakMemoryKB})
}

func (r *record) print(t *step.Try) (again bool) {
	r.Elapsed, r.Failed = time.Since(r.started), t.Result.Status != 0
	t.PrintLines(diagnosis.Report(&r.Run))
	return false
}
