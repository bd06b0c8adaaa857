package queue

// This file keeps steps off the nodes that are down, and off the silent and the bad ones where they fit elsewhere.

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
	return q.placeWaitersAgain()
}

// Judge takes a step's word on which nodes are bad.
func (q *Queue) Judge(verdicts protocol.Verdicts) error {
	bad := slices.DeleteFunc(slices.Concat(q.Bad, verdicts.Bad), func(node string) bool { return slices.Contains(verdicts.Cleared, node) })
	slices.Sort(bad)
	bad = slices.Compact(bad)
	if slices.Equal(bad, q.Bad) {
		return nil
	}
	q.Bad = bad
	return q.placeWaitersAgain()
}

func (q *Queue) placeWaitersAgain() error {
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

// downIn returns all of a job's resources on the nodes that are down, and on the shunned ones.
func (q *Queue) downIn(job *engine.Allocation, shunned ...string) (down []engine.Holding) {
	for index := 0; len(q.Health.Down)+len(shunned) > 0 && index < len(job.Nodes); index++ {
		if name := job.Nodes[index].Name; q.Health.IsDown(name) || slices.Contains(shunned, name) {
			down = append(down, ledger.AllOf(&job.Nodes[index]))
		}
	}
	return down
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

// place is engine.Place without the nodes that are down. It also leaves out the silent and the bad ones, or else the silent ones,
// if the step keeps its size. Otherwise its launcher waits for those that are silent.
//
// To a step that books, such nodes are busy, so that its counts and -r keep their meaning. An overlapping one would not mind that, and excludes them.
func (q *Queue) place(job *engine.Allocation, requests []engine.Request, usage engine.Usage) (engine.Plan, error) {
	var out []engine.Holding
	for _, shunned := range [][]string{slices.Concat(q.Health.Silent, q.Bad), q.Health.Silent, nil} {
		out = q.downIn(job, shunned...)
		switch {
		case len(out) == 0, books(requests) && (len(shunned) == 0 || keepsTasks(job, requests, out)):
			usage.Held = append(slices.Clip(usage.Held), out...)
			return engine.Place(*job, requests, usage)
		case !books(requests):
			if narrowed, keepsSize := ledger.Exclude(job, requests, ledger.NodeNames(out)); keepsSize {
				return engine.Place(*job, narrowed, usage)
			}
		}
	}
	_, err := engine.Place(*job, requests, usage)
	return engine.Plan{}, cmp.Or(err, q.needsDown(out))
}

func keepsTasks(job *engine.Allocation, requests []engine.Request, busy []engine.Holding) bool {
	whole, _ := engine.Place(*job, requests, engine.Usage{})
	plan, err := engine.Place(*job, requests, engine.Usage{Held: busy})
	return err == nil && plan.Tasks == whole.Tasks
}

func (q *Queue) needsDown(down []engine.Holding) error {
	nodes := "node " + down[0].Node + " is"
	if len(down) > 1 {
		nodes = "nodes " + hostlist.Compress(ledger.NodeNames(down)) + " are"
	}
	return protocol.Errorf(protocol.ErrNodesDown, "%s down (%s), and the step does not fit the rest of the job; ask for fewer nodes or tasks, or for other nodes",
		nodes, cmp.Or(q.Health.Trouble, "no longer in the job"))
}
