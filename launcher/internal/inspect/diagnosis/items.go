package diagnosis

// This file finds the items that run in farms' leases, which only their nodes know of.

import (
	"slices"
	"sync"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/sys/process"
)

type withItems struct {
	ledger.Inspector
	items func() []leasedItem
}

type leasedItem struct {
	ledger.Step
	lease int
}

// WithItems makes those items steps like any other. It asks the nodes once, and only when it has to.
func WithItems(books ledger.Inspector, ask Prober) ledger.Inspector {
	return withItems{books, sync.OnceValue(func() []leasedItem {
		steps, _ := books.Steps() // whoever asks for items has had the ledger's own answer
		return itemsIn(slices.DeleteFunc(steps, func(step ledger.Step) bool { return !holdsItems(step) }), ask)
	})}
}

func holdsItems(step ledger.Step) bool { return step.Lease && !step.HandedOver }

// Steps lists items in place of their leases.
func (w withItems) Steps() ([]ledger.Step, error) {
	steps, err := w.Inspector.Steps()
	if !slices.ContainsFunc(steps, holdsItems) {
		return steps, err
	}
	steps = slices.DeleteFunc(steps, holdsItems)
	for _, item := range w.items() {
		steps = append(steps, item.Step)
	}
	return steps, err
}

// Signal reaches an item through its lease.
func (w withItems) Signal(stepID int, signal ledger.Signal) error {
	err := w.Inspector.Signal(stepID, signal)
	if err == nil {
		return nil
	}
	for _, item := range w.items() {
		if item.ID == stepID {
			signal.ForItem, signal.Item = true, stepID
			return w.Inspector.Signal(item.lease, signal)
		}
	}
	return err
}

func itemsIn(leases []ledger.Step, ask Prober) (items []leasedItem) {
	wanted, byKey := make([]Step, len(leases)), map[process.StepKey]*ledger.Step{}
	for index := range leases {
		lease := &leases[index]
		wanted[index], byKey[lease.Key] = Step{ID: lease.ID, Key: lease.Key, Lease: true}, lease
		for _, holding := range lease.Holdings {
			wanted[index].Nodes = append(wanted[index].Nodes, holding.Node)
		}
	}
	survey, now := Look(ask, wanted, probe.Request{}), time.Now()
	for _, rank := range survey.Ranks {
		lease := byKey[rank.Item.Key.Holder()]
		if lease == nil {
			continue
		}
		if len(items) == 0 || items[len(items)-1].Key != rank.Item.Key {
			started := now.Add(rank.Born - rank.Seen)
			items = append(items, leasedItem{lease: lease.ID, Step: ledger.Step{
				ID: rank.Item.StepID, State: ledger.Running, Key: rank.Item.Key, Name: lease.Name, Command: lease.Command, PID: lease.PID,
				Tasks: rank.Item.Tasks, Holdings: []engine.Holding{{Node: rank.Node}}, Submitted: started, Started: started,
			}})
		}
		held := &items[len(items)-1].Holdings[0]
		held.CPUs = held.CPUs.Union(rank.CPUs)
	}
	return items
}
