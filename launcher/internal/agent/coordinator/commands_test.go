package coordinator

import (
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

var supervisor = sync.OnceValue(process.NewSupervisor)

// withSrun has a script play srun.
func withSrun(t *testing.T, script string) *hosts {
	dir := t.TempDir()
	log, err := os.Create(dir + "/log")
	if err != nil || os.WriteFile(dir+"/srun", []byte("#!/bin/sh\nread config\n"+script), 0o700) != nil {
		t.Fatal(err)
	}
	return &hosts{CoordinatorConfig: protocol.CoordinatorConfig{Srun: dir + "/srun"}, supervisor: supervisor(), self: "/opt/glaunch", log: log, srunEnv: os.Environ()}
}

func outcomes(h *hosts, limit time.Duration) string {
	nodes := []slurm.NodeAllocation{{Node: "n1"}, {Node: "n2"}}
	results, done := h.start(nodes, nodes, limit)
	defer done()
	got := map[string]string{}
	for result := range results {
		switch got[result.node] = result.arrival.Socket; {
		case result.shared:
			got[result.node] = "shared: " + result.err.Error()
		case result.err != nil:
			got[result.node] = "own: " + result.err.Error()
		}
	}
	return got["n1"] + " | " + got["n2"]
}

func TestEachNodeGetsItsOwnOutcome(t *testing.T) {
	const first = "echo Welcome glaunch-agent n1 1 @a -; "
	for script, want := range map[string]string{
		first + "echo glaunch-agent n2 1 @b -; cat":                          "@a | @b",
		first + "echo srun: error: n2: task 1: Exited with exit code 2; cat": `@a | own: srun said "srun: error: n2: task 1: Exited with exit code 2"; /opt/glaunch must be at that path`,
		"echo srun: error: Unable to create step":                            `| shared: srun said "srun: error: Unable to create step"; see /`,
	} {
		if got := outcomes(withSrun(t, script), time.Minute); !strings.Contains(got, want) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
	if got := outcomes(withSrun(t, "exec sleep 100"), time.Millisecond); !strings.HasPrefix(got, "shared: no agent started within") {
		t.Error(got)
	}
}

func TestACancelledStepIsNoticed(t *testing.T) {
	h := withSrun(t, "")
	for line, want := range map[string]bool{
		"slurmstepd-n1: error: *** STEP 7.0 ON n1 CANCELLED AT noon ***":           true,
		"error: *** STEP 7.0 ON n1 CANCELLED AT noon DUE to SIGNAL Killed ***":     true,
		"srun: Job step aborted: Waiting up to 32 seconds for job step to finish.": true,
		"srun: Force Terminated StepId=7.0":                                        true,
		"error: *** STEP 7.0 ON n1 CANCELLED AT noon DUE TO TIME LIMIT ***":        false,
		"srun: error: Node failure on n1":                                          false,
		"srun: error: n1: task 0: Killed":                                          false,
	} {
		noticed := false
		h.onCancelled = func(agents []protocol.Arrival) { noticed = agents[0].Socket == "@a" }
		h.onNodeFailure = func() {}
		l := &launch{hosts: h, arrived: []protocol.Arrival{{Node: "n1", Socket: "@a"}}}
		if l.take(line); noticed != want {
			t.Errorf("%q: noticed is %v", line, noticed)
		}
	}
}

func TestAMachineAnswersEvenWithoutItsAgent(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	h, address := &hosts{}, listener.Addr().String()
	if !h.listens(address) || listener.Close() != nil || h.listens(address) || !h.answers(address) {
		t.Error("a refusal should show the machine, and not the agent")
	}
}
