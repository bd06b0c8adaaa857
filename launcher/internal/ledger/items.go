package ledger

// This file shows the items that run in farms' leases, which only their nodes know of, as steps like any other.

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"glaunch/engine"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/wire"
)

// CallNode makes a call to whoever forks the tasks of a launcher's step on a node.
type CallNode func(launcher int, node string, service protocol.Service, request, reply any) error

type withItems struct {
	Inspector
	call  CallNode
	known func() ([]Step, error) // as of the first signal that the ledger could not deliver
}

// WithItems lists items in place of their leases, and signals them. A lease whose node does not answer stays in the list.
func WithItems(books Inspector, call CallNode) Inspector {
	w := &withItems{Inspector: books, call: call}
	w.known = sync.OnceValues(w.Steps)
	return w
}

func (w *withItems) Steps() ([]Step, error) {
	steps, err := w.Inspector.Steps()
	expanded := make([][]Step, len(steps))
	var asking errgroup.Group
	asking.SetLimit(wire.HandshakesAtOnce)
	for index := range steps {
		expanded[index] = steps[index : index+1]
		if step := &steps[index]; step.Lease && len(step.Holdings) > 0 {
			asking.Go(func() error { expanded[index] = w.itemsIn(step); return nil })
		}
	}
	_ = asking.Wait()
	return slices.Concat(expanded...), err
}

func (w *withItems) itemsIn(lease *Step) (items []Step) {
	var running []protocol.RunningStep
	if err := w.call(lease.PID, lease.Holdings[0].Node, protocol.ListSteps, &lease.Key, &running); err != nil {
		return []Step{*lease}
	}
	for _, item := range running {
		started := time.Now().Add(-item.Age)
		items = append(items, Step{
			ID: item.ID, State: Running, Key: item.Key, Name: item.Name, Command: ShortCommand(item.Command), PID: lease.PID, Tasks: item.Tasks,
			Holdings: []engine.Holding{item.Holding}, Submitted: started, Started: started, Within: &lease.ID,
		})
	}
	slices.SortFunc(items, func(a, b Step) int { return a.ID - b.ID })
	return items
}

func (w *withItems) Signal(stepID int, signal protocol.Signal) error {
	err := w.Inspector.Signal(stepID, signal)
	if err == nil {
		return nil
	}
	steps, _ := w.known() // the ledger's own answer stands if this fails
	for _, item := range steps {
		if item.ID == stepID && item.Within != nil {
			return w.call(item.PID, item.Holdings[0].Node, protocol.SignalStep, &protocol.SignalRequest{Key: item.Key, ID: stepID, Signal: signal}, nil)
		}
	}
	return err
}
