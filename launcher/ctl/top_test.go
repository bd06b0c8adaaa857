package ctl

import (
	"fmt"
	"strings"
	"testing"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/inspect/diagnosis"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/ledger"
)

func TestTopKeepsNodesStepsAndRanksOnAnyScreen(t *testing.T) {
	view := &topView{survey: &diagnosis.Survey{Steps: []diagnosis.Step{{Tasks: 1}}, Ranks: []diagnosis.Rank{{Rank: probe.Rank{Node: "n0", PID: 4242}}}}}
	for index := range 100 {
		node := engine.Node{Name: fmt.Sprint("n", index), CPUs: idset.Of(0)}
		view.job.allocation.Nodes = append(view.job.allocation.Nodes, node)
		view.steps = append(view.steps, ledger.Step{ID: index, State: ledger.Running, Holdings: []engine.Holding{{Node: node.Name, CPUs: node.CPUs}}})
	}
	for height := 13; height < 200; height++ {
		lines := view.frame(height)
		screen := strings.Join(lines, "\n")
		if len(lines) > height || len(lines) < height-1 || !strings.Contains(screen, "4242") || !strings.Contains(screen, "\nn0 ") || !strings.Contains(screen, "COMMAND") {
			t.Fatalf("%d lines got\n%s", height, screen)
		}
	}
}
