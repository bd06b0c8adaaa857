package diagnosis

// This file finds what a run has wasted. Each rule needs a wide margin, so that a healthy run gets no finding.

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/sys/text"
)

const (
	// A shorter run is mostly starting and ending.
	shortestRun   = 900 * time.Millisecond
	shortestWork  = 300 * time.Millisecond
	fewestSamples = 3
)

type finding struct{ what, remedy string }

// findings leaves idle cores out where something else explains them: a rank that works alone, threads that share
// too few CPUs, GPUs that do the work, or a failure.
func (r *Run) findings() []finding {
	found := slices.Concat(r.crowding(), r.imbalance())
	usesGPUs := slices.ContainsFunc(r.Nodes, func(node NodeRun) bool { return len(node.Profile.GPUs) > 0 })
	if len(found) == 0 && !usesGPUs && !r.Failed {
		found = r.idleCores()
	}
	return slices.Concat(found, r.idleGPUs(), r.strays())
}

// ranksWhere returns the ranks that meet a condition, and the first one with its node.
func (r *Run) ranksWhere(meets func(*probe.Profile, *probe.RankProfile) bool) (numbers []int, first probe.RankProfile, where string) {
	for _, node := range r.Nodes {
		for _, rank := range node.Profile.Ranks {
			if !meets(&node.Profile, &rank) {
				continue
			}
			numbers = append(numbers, rank.Rank)
			if len(numbers) == 1 {
				first, where = rank, Exit{Rank: rank.Rank, Node: node.Name}.who()
			}
		}
	}
	slices.Sort(numbers)
	return numbers, first, where
}

func likewise(numbers []int) string {
	if len(numbers) == 1 {
		return ""
	}
	return "; in all, this holds for " + rankList(numbers)
}

func (r *Run) crowding() []finding {
	numbers, rank, who := r.ranksWhere(func(node *probe.Profile, rank *probe.RankProfile) bool {
		return rank.CrowdedSamples >= fewestSamples && 2*rank.Crowded >= node.Span
	})
	if len(numbers) == 0 {
		return nil
	}
	crowd := rank.Crowd
	cpus := fmt.Sprintf("%s (%s)", text.Count(crowd.CPUs.Len(), "CPU"), crowd.CPUs)
	if crowd.Own == crowd.Threads {
		return []finding{{
			fmt.Sprintf("more busy threads than CPUs: %s ran %d busy threads on %s%s", who, crowd.Threads, cpus, likewise(numbers)),
			fmt.Sprintf("Give each rank a CPU for each thread (-c %d), or start fewer threads (OMP_NUM_THREADS=%d)", crowd.Threads, crowd.CPUs.Len()),
		}}
	}
	return []finding{{
		fmt.Sprintf("more busy threads than CPUs: %s and other ranks ran %d busy threads on the same %s%s", who, crowd.Threads, cpus, likewise(numbers)),
		"Run fewer ranks or threads on a node (-n, OMP_NUM_THREADS), or give each rank CPUs of its own (-c, without -O)",
	}}
}

func (r *Run) imbalance() []finding {
	if len(r.Exits) < 2 {
		return nil
	}
	sorted := sortedBy(r.Exits, func(e Exit) time.Duration { return e.CPUTime })
	top, next := sorted[len(sorted)-1], sorted[len(sorted)-2]
	if top.CPUTime < shortestWork || top.CPUTime < 3*next.CPUTime || r.Failed {
		return nil
	}
	var total time.Duration
	for _, exit := range sorted {
		total += exit.CPUTime
	}
	what := "one rank did most of the work"
	if 2*top.CPUTime <= total {
		what = "one rank did far more work than any other"
	}
	return []finding{{
		fmt.Sprintf("%s: %s used %s of CPU time (%.0f%% of the step's), and no other more than %s",
			what, top.who(), seconds(top.CPUTime), 100*top.CPUTime.Seconds()/total.Seconds(), seconds(next.CPUTime)),
		"Check that the program divides its work by rank, or run it with fewer ranks",
	}}
}

func (r *Run) idleCores() []finding {
	cpuTime := map[string]time.Duration{}
	for _, exit := range r.Exits {
		cpuTime[exit.Node] += exit.CPUTime
	}
	var nodes []string
	cores, busy := 0, 0.0
	for _, node := range r.Nodes {
		if profile := &node.Profile; profile.Samples >= fewestSamples && r.Elapsed >= shortestRun {
			used := max(profile.Busy.Seconds()/profile.Span.Seconds(), cpuTime[node.Name].Seconds()/r.Elapsed.Seconds())
			if used <= 0.55*float64(profile.Cores) {
				nodes, cores, busy = append(nodes, node.Name), cores+profile.Cores, busy+used
			}
		}
	}
	if len(nodes) == 0 {
		return nil
	}
	remedy := "Ask for fewer (-c, --exact), so that other steps can have them, or start more ranks or threads (-n, OMP_NUM_THREADS)"
	if ranks := len(r.Exits) * len(nodes) / len(r.Nodes); busy < 0.5*float64(ranks) {
		remedy = "The ranks mostly waited, as for files or the network; while they run, glaunchctl stacks shows where"
	}
	return []finding{{fmt.Sprintf("cores stayed idle: the step held %s on %s, and kept %.1f busy on average",
		text.Count(cores, "core"), shorten(nodeList(nodes), 60), busy), remedy}}
}

func (r *Run) idleGPUs() []finding {
	const mostNamed = 3
	var named []string
	idle, all := 0, 0
	for _, node := range r.Nodes {
		var ids []string
		for _, gpu := range node.Profile.GPUs {
			if gpu.Samples >= fewestSamples && gpu.BusySamples == 0 {
				ids = append(ids, gpu.ID)
			}
		}
		idle, all = idle+len(ids), all+len(node.Profile.GPUs)
		if len(ids) > 0 {
			named = append(named, text.Printable("GPU "+strings.Join(ids, ",")+" on "+node.Name))
		}
	}
	if idle == 0 || r.Elapsed < shortestRun {
		return nil
	}
	if len(named) > mostNamed {
		named = append(named[:mostNamed], "more")
	}
	return []finding{{
		fmt.Sprintf("GPUs stayed idle: %d of the step's %d never showed any work (%s)", idle, all, text.List(named)),
		"Give each rank its own (--gpus-per-task=1), check that the program was built for GPUs, or ask for fewer",
	}}
}

// strays needs two samples, since hwloc visits every CPU for a moment when it starts.
func (r *Run) strays() []finding {
	numbers, rank, who := r.ranksWhere(func(_ *probe.Profile, rank *probe.RankProfile) bool { return rank.StraySamples >= 2 })
	if len(numbers) == 0 {
		return nil
	}
	return []finding{{
		fmt.Sprintf("a rank left its binding: %s was bound to CPUs %s, but moved threads to CPUs %s%s", who, rank.Bound, rank.Strayed.Without(rank.Bound), likewise(numbers)),
		"Remove what binds it again (taskset, numactl, GOMP_CPU_AFFINITY, KMP_AFFINITY), or leave the binding to that with --cpu-bind=none",
	}}
}
