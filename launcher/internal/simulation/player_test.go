package simulation

// This file plays tasks, by the first word of their command.

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"

	"glaunch/engine"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/sys/process"
	"glaunch/pmi"
)

type player struct{}

func (player) Hear(syscall.Signal, node.Cause) {}
func (player) Sweep(process.Tracker) error     { return nil }
func (player) KillAll()                        {}

func (player) Prepare(step *node.Step, part *node.Part, _ *engine.Node, report node.Reporter) (node.Prepared, error) {
	t := &tasks{step: step, part: part, report: report, running: map[int]bool{}}
	for _, task := range part.Plan.Tasks {
		t.running[task.Rank] = true
	}
	own := pmi.Node{Index: part.Index, Name: part.Plan.Node, Ranks: len(t.running)}
	t.mpi = pmi.NewLocal(step.Layout.MPIJob(step.MPI), own, func(m *pmi.Message) { report(node.Report{Kind: node.FromPMI, PMI: m}) }, func(code int, reason string) {
		report(node.Report{Kind: node.Failed, ExitCode: code, Reason: reason})
	})
	return t, nil
}

type tasks struct {
	step   *node.Step
	part   *node.Part
	report node.Reporter
	mpi    *pmi.Local

	mutex   sync.Mutex
	running map[int]bool
}

func (t *tasks) LoseLauncher() { t.exitAll(syscall.WaitStatus(syscall.SIGKILL)) }

func (t *tasks) Send(order node.Order) {
	switch order.Kind {
	case node.Start:
		go t.play()
	case node.Signal, node.Terminate:
		t.exitAll(syscall.WaitStatus(order.Signal))
	case node.Kill:
		t.LoseLauncher()
	case node.ToPMI:
		t.mpi.Answered(order.PMI)
	}
}

func (t *tasks) play() {
	ranks := node.Ranks(&t.part.Plan)
	isLast := ranks[len(ranks)-1] == t.step.Layout.Tasks-1
	switch t.step.Programs[0].Command[0] {
	case "print":
		for _, rank := range ranks {
			t.report(node.Report{Kind: node.Output, Data: fmt.Appendf(nil, "%d: %070d\n", rank, rank)})
		}
		fallthrough
	case "exit":
		t.exitAll(0)
	case "wire-up":
		for _, rank := range ranks {
			t.wireUp(rank)
		}
	case "wait":
		t.report(node.Report{Kind: node.Output, Data: []byte("\n")})
	case "fail":
		if isLast {
			t.exit(ranks[0], 7<<8)
		}
	case "die":
		if isLast {
			os.Exit(1)
		}
	}
}

// wireUp shares an address, and then looks up that of a rank on the next node.
func (t *tasks) wireUp(rank int) {
	address := func(rank int) string { return fmt.Sprintf("%064d", rank) }
	peer := (rank + len(t.part.Plan.Tasks)) % t.step.Layout.Tasks
	t.mpi.Join(rank, pmi.PMI)
	must(0, t.mpi.Put("address-"+strconv.Itoa(rank), address(rank)))
	must(0, t.mpi.Barrier(rank, func() {
		t.mpi.Find("address-"+strconv.Itoa(peer), func(value string, _ bool) {
			t.mpi.Finalize(rank, pmi.PMI)
			if t.mpi.Exited(rank); value == address(peer) {
				t.exit(rank, 0)
			} else {
				t.exit(rank, 1<<8)
			}
		})
	}))
}

func (t *tasks) exitAll(status syscall.WaitStatus) {
	for _, task := range t.part.Plan.Tasks {
		t.exit(task.Rank, status)
	}
}

func (t *tasks) exit(rank int, status syscall.WaitStatus) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if !t.running[rank] {
		return
	}
	delete(t.running, rank)
	if t.report(node.Report{Kind: node.Exited, Rank: rank, Status: status}); len(t.running) == 0 {
		t.report(node.Report{Kind: node.Ended})
	}
}
