package queue

// This file keeps steps off the nodes that are down, and off the silent ones where they fit elsewhere.

import (
	"cmp"
	"slices"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
)

// SetHealth takes the nodes' health unless it has a later generation, and places the waiters again. Those that no longer fit are refused.
func (q *Queue) SetHealth(health protocol.Health) error {
	if health.Generation <= q.Health.Generation {
		return nil
	}
	before := q.Health
	q.Health = health
	if slices.Equal(before.Down, health.Down) && slices.Equal(before.Silent, health.Silent) {
		return nil
	}
	for d := range q.demands() {
		misfit := q.findClaim(d, q.allocationOf(d), q.requestsOf(d))
		if misfit == nil {
			q.putDemand(d, d.Place)
		} else if err := q.refuse(q.firstWaiter(d), misfit); err != nil {
			return err
		}
	}
	q.schedule()
	return nil
}

// upAmong names the nodes of holdings that can be reached.
func (q *Queue) upAmong(holdings []engine.Holding) []string {
	return slices.DeleteFunc(ledger.NodeNames(holdings), q.Health.IsOut)
}

// downIn returns all of a job's resources on the nodes that are down.
func (q *Queue) downIn(job *engine.Allocation) (down []engine.Holding) {
	for index := 0; len(q.Health.Down) > 0 && index < len(job.Nodes); index++ {
		if q.Health.IsDown(job.Nodes[index].Name) {
			down = append(down, ledger.AllOf(&job.Nodes[index]))
		}
	}
	return down
}

// avoided adds the silent nodes to downIn, if the step fits the rest. Otherwise it is placed there, and its launcher waits for them.
func (q *Queue) avoided(job *engine.Allocation, requests []engine.Request) (out []engine.Holding) {
	for index := 0; len(q.Health.Silent) > 0 && index < len(job.Nodes); index++ {
		if q.Health.IsOut(job.Nodes[index].Name) {
			out = append(out, ledger.AllOf(&job.Nodes[index]))
		}
	}
	if len(out) > 0 && fits(job, excluding(requests, out), out) {
		return out
	}
	return q.downIn(job)
}

// excluding leaves the requests of a step that books as they are.
func excluding(requests []engine.Request, nodes []engine.Holding) []engine.Request {
	if books(requests) {
		return requests
	}
	narrowed := slices.Clone(requests)
	for index := range narrowed {
		narrowed[index].Excluded = append(slices.Clip(narrowed[index].Excluded), ledger.NodeNames(nodes)...)
	}
	return narrowed
}

// downAsHeld covers whatever the nodes that are down or silent may have.
func (q *Queue) downAsHeld() (held []engine.Holding) {
	const anyMemoryMB = 1 << 40
	var all idset.Set
	for _, node := range slices.Concat(q.Health.Down, q.Health.Silent) {
		if all.Empty() {
			all = idset.Range(0, idset.MaxID)
		}
		held = append(held, engine.Holding{Node: node, CPUs: all, GPUs: all, MemoryMB: anyMemoryMB})
	}
	return held
}

func books(requests []engine.Request) bool {
	return slices.ContainsFunc(requests, func(r engine.Request) bool { return r.Sharing == engine.Booked })
}

// place is engine.Place without the nodes that are down. To a step that books they are busy,
// so that its counts and -r keep their meaning. An overlapping one would not mind that, and excludes them.
func (q *Queue) place(job *engine.Allocation, requests []engine.Request, usage engine.Usage) (engine.Plan, error) {
	down := q.avoided(job, requests)
	if len(down) == 0 || books(requests) {
		usage.Held = append(slices.Clip(usage.Held), down...)
		return engine.Place(*job, requests, usage)
	}
	plan, err := engine.Place(*job, excluding(requests, down), usage)
	if err == nil {
		return plan, nil
	}
	_, err = engine.Place(*job, requests, usage)
	if err == nil {
		err = q.needsDown(down)
	}
	return engine.Plan{}, err
}

func (q *Queue) needsDown(down []engine.Holding) error {
	nodes := "node " + down[0].Node + " is"
	if len(down) > 1 {
		nodes = "nodes " + hostlist.Compress(ledger.NodeNames(down)) + " are"
	}
	return protocol.Errorf(protocol.ErrNodesDown, "%s down (%s), and the step does not fit the rest of the job; ask for fewer nodes or tasks, or for other nodes",
		nodes, cmp.Or(q.Health.Trouble, "no longer in the job"))
}
