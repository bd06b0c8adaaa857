package report

// This file profiles a node's ranks.

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/node"
)

// Node sends its profile at the step's end.
func Node() node.Plugin { return node.Plugin{Name: name, Watches: true, Prepare: prepare} }

type profiler struct {
	*node.Tasks
	sampling sync.WaitGroup
	profile  probe.Profile
	gpus     atomic.Pointer[[]probe.GPUProfile]
}

func prepare(t *node.Tasks) (*node.Hooks, error) {
	if !t.Settings(name, &struct{}{}) {
		return nil, nil
	}
	p := &profiler{Tasks: t}
	return &node.Hooks{OnStart: p.start, OnEnd: p.finish}, nil
}

func (p *profiler) start() {
	p.sampling.Go(p.profileRanks)
	go p.profileGPUs() // the step's end does not wait for the driver
}

func (p *profiler) finish() {
	p.sampling.Wait()
	if gpus := p.gpus.Load(); gpus != nil {
		p.profile.GPUs = *gpus
	}
	p.Tell(name, &p.profile)
}

// profileRanks samples often at first, so that a short step is seen, and then seldom.
func (p *profiler) profileRanks() {
	p.profile.Rehearsed = p.Host.Rehearsed
	for _, task := range p.Part.Plan.Tasks {
		if p.IsWatched() { // Slurm binds it
			task.CPUs = idset.Set{}
		}
		p.profile.Ranks = append(p.profile.Ranks, probe.RankProfile{Rank: task.Rank, Bound: task.CPUs})
	}
	for _, core := range p.Hardware.Machine.Cores {
		p.profile.Cores += min(1, core.CPUs.Common(p.Part.Plan.CPUs))
	}
	for span := 100 * time.Millisecond; p.Pause(span); span = min(span*9/8, 5*time.Second) {
		p.profile.Look(p.Tracker, span)
	}
}

// profileGPUs stops asking once every GPU has been seen at work.
func (p *profiler) profileGPUs() {
	var gpus []probe.GPUProfile
	for id := range p.Part.Plan.GPUs.All() {
		gpu := &p.Hardware.Machine.GPUs[id]
		label := gpu.Token
		if gpu.Vendor != topology.NVIDIA {
			label = string(gpu.Vendor) + " " + label // so that NVML's figures are not taken for its
		}
		gpus = append(gpus, probe.GPUProfile{ID: label})
	}
	p.gpus.Store(new(slices.Clone(gpus)))
	for span, again := 250*time.Millisecond, len(gpus) > 0; again && p.Pause(span); span = min(span*5/4, 20*time.Second) {
		again = probe.LookAtGPUs(p.Supervisor, gpus)
		p.gpus.Store(new(slices.Clone(gpus)))
	}
}
