package agent

// This file is about links whose caller has fallen silent.

import (
	"glaunch/engine/idset"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

// caller is a link from another machine, with the cores that its steps have booked. Those are under the agent's lock.
type caller struct {
	link *wire.Link
	key  process.StepKey
	cpus idset.Set
}

// track has pings and doubts find the link, until forget is called.
func (a *agent) track(link *wire.Link) (forget func()) {
	if link.IsLocal() {
		return func() {}
	}
	c := &caller{link: link}
	a.callers.Store(link.ID, c)
	link.OnDoubt(func() { a.doubtful.Store(c, true) })
	return func() {
		a.callers.CompareAndDelete(link.ID, c)
		a.doubtful.Delete(c)
	}
}

func (a *agent) answerPing(link *wire.Link) {
	rpc.Answer(link, func(id uint64) (struct{}, error) {
		if c, found := a.callers.Load(id); found {
			c.(*caller).link.Touch()
		}
		return struct{}{}, nil
	})
}

// takeCores ends a silent caller's step if the ledger has passed its cores on, as it does when that step is cancelled during an outage.
func (a *agent) takeCores(link *wire.Link, step *protocol.Step, part *protocol.Part) {
	if !step.Booked {
		return
	}
	for found := range a.doubtful.Range {
		c := found.(*caller)
		a.mutex.Lock()
		key, contested := c.key, c.cpus.Meets(part.Plan.CPUs)
		a.mutex.Unlock()
		if contested && c.link != link && c.link.InDoubt() {
			c.link.Break(wire.ErrSilence)
			_ = a.runner.Load().CleanUp(process.Tracker{Key: key}) // what will not die would not leave the cores either
		}
	}
	if found, tracked := a.callers.Load(link.ID); tracked {
		c := found.(*caller)
		a.mutex.Lock()
		defer a.mutex.Unlock()
		c.key, c.cpus = step.Key.Holder(), c.cpus.Union(part.Plan.CPUs)
	}
}
