package retries

// This file keeps every rank where it was, and gives a bad node's ranks to a spare.

import (
	"cmp"
	"slices"

	"glaunch/engine"
)

// lineup is the first try's plan, under the names of the nodes that have its parts now.
type lineup struct {
	plan     engine.Plan
	requests []engine.Request
	reserved []string // by --spare, which has had the requests exclude them
}

type replacement struct{ node, spare string }

func newLineup(plan engine.Plan, requests []engine.Request, reserved []string) *lineup {
	plan.Nodes = slices.Clone(plan.Nodes)
	return &lineup{plan: plan, requests: requests, reserved: reserved}
}

func (l *lineup) nodes() []string {
	names := make([]string, len(l.plan.Nodes))
	for index := range names {
		names[index] = l.plan.Nodes[index].Node
	}
	return names
}

// wanted lists each rank's node, so that no other placement can come of it.
func (l *lineup) wanted() []engine.Request {
	requests := slices.Clone(l.requests)
	for index := range requests {
		r := &requests[index]
		if r.Distribution.Nodes != engine.Plane {
			r.Distribution.PlaneSize = 0
		}
		r.Distribution.Nodes, r.Hosts = engine.Arbitrary, make([]string, l.plan.Components[index].Tasks)
		r.Tasks, r.MinNodes, r.MaxNodes, r.Relative = engine.Count{}, engine.Count{}, 0, nil
		r.Excluded = slices.DeleteFunc(slices.Clone(r.Excluded), func(node string) bool { return slices.Contains(l.reserved, node) })
	}
	for _, part := range l.plan.Nodes {
		for _, task := range part.Tasks {
			requests[task.Component].Hosts[task.Rank-l.plan.Components[task.Component].FirstRank] = part.Node
		}
	}
	return requests
}

// restore makes a plan for wanted look like the first, with each spare in the place of the node that it replaces.
func (l *lineup) restore(plan *engine.Plan) {
	place := map[int]int{}
	for index, part := range l.plan.Nodes {
		place[part.Tasks[0].Rank] = index
	}
	slices.SortFunc(plan.Nodes, func(a, b engine.NodePlan) int { return place[a.Tasks[0].Rank] - place[b.Tasks[0].Rank] })
	plan.Components, plan.Warnings = l.plan.Components, nil
}

// mend replaces the worst nodes first, by the best spares that can take their ranks. It returns the nodes that can be neither used nor replaced.
func (l *lineup) mend(job *engine.Allocation, e *evidence) (made []replacement, missing []string) {
	byStanding := func(a, b string) int { return cmp.Compare(e.standings[a], e.standings[b]) }
	bad, inUse := l.nodes(), map[string]bool{}
	for _, node := range bad {
		inUse[node] = true
	}
	spares := slices.DeleteFunc(slices.Concat(l.reserved, namesOf(job.Nodes)), func(node string) bool { return inUse[node] })
	slices.SortStableFunc(spares, byStanding)
	bad = slices.DeleteFunc(bad, func(node string) bool { return e.standings[node] == clean })
	slices.SortStableFunc(bad, func(a, b string) int { return byStanding(b, a) })
	for _, node := range bad {
		at := slices.IndexFunc(spares, func(spare string) bool {
			return !inUse[spare] && e.prefers(spare, node) && l.mayMove(node) && l.takes(job, node, spare)
		})
		if at >= 0 {
			l.rename(node, spares[at])
			inUse[spares[at]], made = true, append(made, replacement{node, spares[at]})
			e.noteReplacement(node, spares[at])
		} else if e.standings[node] >= unfit {
			missing = append(missing, node)
		}
	}
	return made, missing
}

// mayMove leaves a node that the user has named, unless the user has also offered spares.
func (l *lineup) mayMove(node string) bool {
	return len(l.reserved) > 0 || !slices.ContainsFunc(l.requests, func(r engine.Request) bool { return slices.Contains(r.Hosts, node) })
}

// takes asks the engine, which knows the spare's size and the step's -x and -C. Other nodes may have left the job, and stand in as its like.
func (l *lineup) takes(job *engine.Allocation, node, spare string) bool {
	l.rename(node, spare)
	defer l.rename(spare, node)
	present, whole := namesOf(job.Nodes), *job
	at := slices.Index(present, spare)
	if at < 0 {
		return false
	}
	for _, other := range l.nodes() {
		if !slices.Contains(present, other) {
			whole.Nodes = append(slices.Clip(whole.Nodes), job.Nodes[at])
			whole.Nodes[len(whole.Nodes)-1].Name = other
		}
	}
	_, err := engine.Place(whole, l.wanted(), engine.Usage{})
	return err == nil
}

func (l *lineup) rename(from, to string) {
	for index := range l.plan.Nodes {
		if l.plan.Nodes[index].Node == from {
			l.plan.Nodes[index].Node = to
		}
	}
}
