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
	"glaunch/launcher/internal/plugins/mpi"
	"glaunch/launcher/internal/protocol"
	"glaunch/pmi"
)

func prepare(step *protocol.Step, part *protocol.Part, _ *engine.Node, report protocol.EventHandler) (node.Prepared, error) {
	t := &tasks{step: step, part: part, report: report, running: map[int]bool{}}
	for _, task := range part.Plan.Tasks {
		t.running[task.Rank] = true
	}
	own := pmi.Node{Index: part.Index, Name: part.Plan.Node, Ranks: len(t.running)}
	t.mpi = pmi.NewLocal(mpi.JobOf(step), own, func(m *pmi.Message) {
		report(protocol.Event{Kind: protocol.FromPlugin, Message: protocol.Pack("mpi", m)})
	}, func(code int, reason string) {
		report(protocol.Event{Kind: protocol.Failed, Status: code, Error: &protocol.Error{Text: reason}})
	})
	return t, nil
}

type tasks struct {
	step   *protocol.Step
	part   *protocol.Part
	report protocol.EventHandler
	mpi    *pmi.Local

	mutex   sync.Mutex
	running map[int]bool
}

func (t *tasks) LoseLauncher() { t.exitAll(syscall.WaitStatus(syscall.SIGKILL)) }

func (t *tasks) Send(order protocol.Request) {
	switch order.Kind {
	case protocol.Start:
		go t.play()
	case protocol.Deliver:
		t.exitAll(syscall.WaitStatus(order.Signal.Number))
	case protocol.ToPlugin:
		message := new(pmi.Message)
		order.Message.Unpack(message)
		t.mpi.Answered(message)
	}
}

func (t *tasks) play() {
	ranks := protocol.Ranks(&t.part.Plan)
	isLast := ranks[len(ranks)-1] == t.step.Layout.Tasks-1
	switch t.step.Programs[0].Command[0] {
	case "print":
		for _, rank := range ranks {
			t.report(protocol.Event{Kind: protocol.Output, Data: fmt.Appendf(nil, "%d: %070d\n", rank, rank)})
		}
		fallthrough
	case "exit":
		t.exitAll(0)
	case "wire-up":
		for _, rank := range ranks {
			t.wireUp(rank)
		}
	case "wait":
		t.report(protocol.Event{Kind: protocol.Output, Data: []byte("\n")})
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
			if t.mpi.Exited(rank, 0); value == address(peer) {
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
	if t.report(protocol.Event{Kind: protocol.Exited, Exit: protocol.TaskExit{Rank: rank, Status: status}}); len(t.running) == 0 {
		t.report(protocol.Event{Kind: protocol.Ended})
	}
}
