package queue

// This file keeps steps off the nodes that are down.

import (
	"slices"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/ledger"
)

// SetDown replaces the list of the nodes that are down, and places the waiters again. Those that no longer fit are refused.
func (q *Queue) SetDown(nodes []string) error {
	nodes = slices.Compact(slices.Sorted(slices.Values(nodes)))
	if slices.Equal(q.Down, nodes) {
		return nil
	}
	q.Down = nodes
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

func (q *Queue) isDown(node string) bool {
	_, found := slices.BinarySearch(q.Down, node)
	return found
}

// upAmong names the nodes of holdings that can be reached.
func (q *Queue) upAmong(holdings []engine.Holding) []string {
	return slices.DeleteFunc(nodeNames(holdings), q.isDown)
}

// downIn returns all of a job's resources on the nodes that are down.
func (q *Queue) downIn(job *engine.Allocation) (down []engine.Holding) {
	for index := 0; len(q.Down) > 0 && index < len(job.Nodes); index++ {
		if q.isDown(job.Nodes[index].Name) {
			down = append(down, ledger.AllOf(&job.Nodes[index]))
		}
	}
	return down
}

// downAsHeld covers whatever the nodes that are down may have.
func (q *Queue) downAsHeld() (held []engine.Holding) {
	const anyMemoryMB = 1 << 40
	var all idset.Set
	for _, node := range q.Down {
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
	down := q.downIn(job)
	if len(down) == 0 || books(requests) {
		usage.Held = append(slices.Clip(usage.Held), down...)
		return engine.Place(*job, requests, usage)
	}
	narrowed := slices.Clone(requests)
	for index := range narrowed {
		narrowed[index].Excluded = append(slices.Clip(narrowed[index].Excluded), nodeNames(down)...)
	}
	plan, err := engine.Place(*job, narrowed, usage)
	if err == nil {
		return plan, nil
	}
	_, err = engine.Place(*job, requests, usage)
	if err == nil {
		err = needsDown(down)
	}
	return engine.Plan{}, err
}

func needsDown(down []engine.Holding) error {
	nodes := "node " + down[0].Node + " is"
	if len(down) > 1 {
		nodes = "nodes " + hostlist.Compress(nodeNames(down)) + " are"
	}
	return ledger.Failure{Text: nodes + " down, and the step does not fit the rest of the job; ask for fewer nodes or tasks, or for other nodes", NodesDown: true}
}
