package ledger

// This file keeps steps off the nodes that are down.

import (
	"context"
	"slices"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/engine/idset"
)

// SetDown replaces the list of the nodes that are down, and places the waiters again. Those that no longer fit are refused.
func (f *File) SetDown(nodes []string) error {
	nodes = slices.Compact(slices.Sorted(slices.Values(nodes)))
	return f.transact(context.Background(), func(s *state) error {
		if slices.Equal(s.Down, nodes) {
			return nil
		}
		s.Down = nodes
		for d := range s.demands() {
			job, requests := s.asked(d)
			if err := s.findClaim(d, job, requests); err == nil {
				s.put(d.storeKey(), d)
			} else if err := f.refuse(s, s.waiterAt(d.Place), err); err != nil {
				return err
			}
		}
		return f.passOn(s)
	})
}

func (s *state) isDown(node string) bool {
	_, found := slices.BinarySearch(s.Down, node)
	return found
}

// upAmong names the nodes of holdings that can be reached.
func (s *state) upAmong(holdings []engine.Holding) []string {
	return slices.DeleteFunc(nodeNames(holdings), s.isDown)
}

// downIn returns all of a job's resources on the nodes that are down.
func (s *state) downIn(job *engine.Allocation) (down []engine.Holding) {
	for index := 0; len(s.Down) > 0 && index < len(job.Nodes); index++ {
		if s.isDown(job.Nodes[index].Name) {
			down = append(down, allOf(&job.Nodes[index]))
		}
	}
	return down
}

// downAsHeld covers whatever the nodes that are down may have.
func (s *state) downAsHeld() (held []engine.Holding) {
	const anyMemoryMB = 1 << 40
	var all idset.Set
	for _, node := range s.Down {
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
func (s *state) place(job *engine.Allocation, requests []engine.Request, usage engine.Usage) (engine.Plan, error) {
	down := s.downIn(job)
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
	if _, err = engine.Place(*job, requests, usage); err == nil {
		err = needsDown(down)
	}
	return engine.Plan{}, err
}

func needsDown(down []engine.Holding) error {
	nodes := "node " + down[0].Node + " is"
	if len(down) > 1 {
		nodes = "nodes " + hostlist.Compress(nodeNames(down)) + " are"
	}
	return Failure{Text: nodes + " down, and the step does not fit the rest of the job; ask for fewer nodes or tasks, or for other nodes", NodesDown: true}
}
