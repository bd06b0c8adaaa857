package probe

// This file follows a node's ranks through a whole step, for --report.

import (
	"slices"
	"time"

	"glaunch/engine/idset"
	"glaunch/launcher/internal/sys/process"
)

// Profile sums up samples of a node's ranks. Each sample stands for the time since the one before.
type Profile struct {
	// Rehearsed ranks are not really bound, and count as if they were.
	Rehearsed bool
	Cores     int // that the step has here, whatever their hardware threads

	Samples int
	Span    time.Duration // that the samples stand for
	// Busy is the time that threads ran or waited for a CPU. Unlike CPU time, it does not shrink on a crowded machine.
	Busy  time.Duration
	Ranks []RankProfile
	GPUs  []GPUProfile
}

// RankProfile is one rank's part of a Profile.
type RankProfile struct {
	Rank    int
	Bound   idset.Set // the CPUs that it was started on; empty if it was not bound
	CPUTime time.Duration
	Workers []WorkerProfile // those with a RANK of their own

	Crowded        time.Duration // spent with busy threads on CPUs that had more of them than CPUs
	CrowdedSamples int
	Crowd          Crowd // the worst one

	StraySamples int       // that found a thread allowed outside Bound
	Strayed      idset.Set // where its threads were allowed then
}

// WorkerProfile is what one of a task's workers has used, with its descendants.
type WorkerProfile struct {
	Rank         int
	CPUTime      time.Duration
	PeakMemoryKB int64
}

// Crowd is a set of CPUs, and the busy threads that could run nowhere else.
type Crowd struct {
	CPUs         idset.Set
	Threads, Own int // of the whole step, and of the rank
}

// GPUProfile is how one of the step's GPUs was used.
type GPUProfile struct {
	ID                   string
	Samples, BusySamples int
}

// busyThreads counts the threads with the same affinity that run or wait for a CPU, by rank.
type busyThreads struct {
	cpus   idset.Set
	byRank map[*RankProfile]int
}

// Look adds a sample of the ranks, which must be listed by rising rank.
func (p *Profile) Look(tracker process.Tracker, span time.Duration) {
	p.add(familiesOf(tracker), span)
}

func (p *Profile) add(families []family, span time.Duration) {
	busy, living := map[string]busyThreads{}, false
	for _, family := range families {
		if at, ours := slices.BinarySearchFunc(p.Ranks, family.rank, func(r RankProfile, rank int) int { return r.Rank - rank }); ours {
			p.Busy += span * time.Duration(p.Ranks[at].add(&family, busy, p.Rehearsed))
			p.Ranks[at].addWorkers(family.workers())
			living = living || stateOf(family.members[0].State) != Stopped
		}
	}
	if living {
		p.Samples, p.Span = p.Samples+1, p.Span+span
	}
	for rank, crowd := range crowds(busy) {
		rank.Crowded, rank.CrowdedSamples = rank.Crowded+span, rank.CrowdedSamples+1
		if crowd.worseThan(rank.Crowd) {
			rank.Crowd = crowd
		}
	}
}

func (r *RankProfile) add(family *family, busy map[string]busyThreads, rehearsed bool) (busyCount int) {
	var sum Rank
	for _, member := range family.members {
		sum.CPUTime += member.CPUTime
		for _, tid := range threadIDs(&member) {
			cpus := r.Bound
			if !rehearsed {
				cpus = affinityOf(tid)
			}
			sum.CPUs = sum.CPUs.Union(cpus)
			if cpus.Empty() || tid == member.PID && stateOf(member.State) != Running || tid != member.PID && threadState(member.PID, tid) != Running {
				continue
			}
			key := cpus.Hex(1)
			if busy[key].byRank == nil {
				busy[key] = busyThreads{cpus, map[*RankProfile]int{}}
			}
			busy[key].byRank[r]++
			busyCount++
		}
	}
	r.CPUTime = max(r.CPUTime, sum.CPUTime)
	if !r.Bound.Empty() && !r.Bound.Contains(sum.CPUs) {
		r.StraySamples, r.Strayed = r.StraySamples+1, r.Strayed.Union(sum.CPUs)
	}
	return busyCount
}

func (r *RankProfile) addWorkers(workers []family) {
	for _, worker := range workers {
		at := slices.IndexFunc(r.Workers, func(known WorkerProfile) bool { return known.Rank == worker.rank })
		if at < 0 {
			at, r.Workers = len(r.Workers), append(r.Workers, WorkerProfile{Rank: worker.rank})
		}
		var sum Rank
		for _, member := range worker.members {
			sum.CPUTime, sum.MemoryKB = sum.CPUTime+member.CPUTime, sum.MemoryKB+member.ResidentKB
		}
		seen := &r.Workers[at]
		seen.CPUTime, seen.PeakMemoryKB = max(seen.CPUTime, sum.CPUTime), max(seen.PeakMemoryKB, sum.MemoryKB)
	}
}

// crowds tries each affinity that a busy thread has: do more threads than it has CPUs lie within it?
func crowds(busy map[string]busyThreads) map[*RankProfile]Crowd {
	worst := map[*RankProfile]Crowd{}
	for _, outer := range busy {
		total, own := 0, map[*RankProfile]int{}
		for _, inner := range busy {
			if outer.cpus.Contains(inner.cpus) {
				for rank, count := range inner.byRank {
					total, own[rank] = total+count, own[rank]+count
				}
			}
		}
		for rank, count := range own {
			if crowd := (Crowd{outer.cpus, total, count}); total > outer.cpus.Len() && crowd.worseThan(worst[rank]) {
				worst[rank] = crowd
			}
		}
	}
	return worst
}

func (c Crowd) worseThan(other Crowd) bool {
	return other.Threads == 0 || c.Threads*other.CPUs.Len() > other.Threads*c.CPUs.Len()
}

// LookAtGPUs adds a sample of the GPUs, and tells whether another could learn more.
func LookAtGPUs(supervisor *process.Supervisor, gpus []GPUProfile) (again bool) {
	loads := gpuLoads(supervisor)
	for index := range gpus {
		profile, gpu := &gpus[index], GPU{ID: gpus[index].ID}
		gpu.measure(loads)
		if gpu.Measured {
			profile.Samples++
			profile.BusySamples += min(gpu.Percent, 1)
			again = again || profile.BusySamples == 0
		}
	}
	return again
}
