package node

// This file watches the tasks for --stall and --report. A step that asks for neither pays for neither.

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"glaunch/engine/topology"
	"glaunch/launcher/internal/inspect/probe"
)

// PulseInterval is how often a node tells whether its tasks have written, under a --stall of the given length.
func PulseInterval(stall time.Duration) time.Duration {
	return min(max(stall/25, 40*time.Millisecond), 5*time.Second)
}

type usage struct {
	wrote, delivering atomic.Bool
	done              chan struct{}
	watchers          sync.WaitGroup
	profile           *probe.Profile
	gpus              atomic.Pointer[[]probe.GPUProfile]
}

// counting has the tasks count as writing for as long as a slow reader holds their output up.
func (u *usage) counting(write func([]byte)) func([]byte) {
	return func(data []byte) {
		u.delivering.Store(true)
		write(data)
		u.delivering.Store(false)
	}
}

func (t *Tasks) startWatching() {
	if t.step.Stall == 0 && !t.step.Report {
		return
	}
	t.usage.done = make(chan struct{})
	if t.step.Stall > 0 {
		t.usage.watchers.Go(t.sendPulses)
	}
	if t.step.Report {
		t.usage.watchers.Go(t.profileRanks)
		go t.profileGPUs() // the step's end does not wait for the driver
	}
}

// stopWatching returns the profile, if one was asked for.
func (t *Tasks) stopWatching() *probe.Profile {
	if t.usage.done == nil {
		return nil
	}
	close(t.usage.done)
	t.usage.watchers.Wait()
	if gpus := t.usage.gpus.Load(); gpus != nil {
		t.usage.profile.GPUs = *gpus
	}
	return t.usage.profile
}

// pause tells whether the step still runs after it.
func (u *usage) pause(span time.Duration) bool {
	select {
	case <-u.done:
		return false
	case <-time.After(span):
		return true
	}
}

// sendPulses sends none while the tasks are suspended, so that time does not count.
func (t *Tasks) sendPulses() {
	for runs := true; runs; {
		runs = t.usage.pause(PulseInterval(t.step.Stall))
		if wrote := t.usage.wrote.Swap(false) || t.usage.delivering.Load(); wrote || runs && !t.suspended() {
			t.tell(Report{Kind: Pulse, Wrote: wrote})
		}
	}
}

func (t *Tasks) suspended() bool {
	t.mutex.Lock()
	pids := slices.Collect(maps.Keys(t.pids))
	t.mutex.Unlock()
	return probe.AllStopped(pids)
}

// profileRanks looks often at first, so that a short step is seen, and then seldom.
func (t *Tasks) profileRanks() {
	profile := &probe.Profile{Rehearsed: t.runner.host.Rehearsed}
	for _, task := range t.part.Plan.Tasks {
		profile.Ranks = append(profile.Ranks, probe.RankProfile{Rank: task.Rank, Bound: task.CPUs})
	}
	for _, core := range t.hardware.Machine.Cores {
		profile.Cores += min(1, core.CPUs.Common(t.part.Plan.CPUs))
	}
	t.usage.profile = profile
	for span := 100 * time.Millisecond; t.usage.pause(span); span = min(span*9/8, 5*time.Second) {
		profile.Look(t.tracker, span)
	}
}

// profileGPUs stops asking once every GPU has been seen at work.
func (t *Tasks) profileGPUs() {
	var gpus []probe.GPUProfile
	for id := range t.part.Plan.GPUs.All() {
		gpu := &t.hardware.Machine.GPUs[id]
		if gpus = append(gpus, probe.GPUProfile{ID: gpu.Token}); gpu.Vendor != topology.NVIDIA {
			gpus[len(gpus)-1].ID = string(gpu.Vendor) + " " + gpu.Token // so that NVML's figures are not taken for its
		}
	}
	t.usage.gpus.Store(new(slices.Clone(gpus)))
	for span, again := 250*time.Millisecond, len(gpus) > 0; again && t.usage.pause(span); span = min(span*5/4, 20*time.Second) {
		again = probe.LookAtGPUs(t.supervisor, gpus)
		t.usage.gpus.Store(new(slices.Clone(gpus)))
	}
}
