package slurm

// This file adds what Slurm knows of a node's GPUs: their types, and their places.

import (
	"slices"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

// describeGPUs leaves a place that the driver or the kernel gave as it is.
func (s NodeAllocation) describeGPUs(found []topology.GPU, threads []int) []topology.GPU {
	gpus := slices.Clone(found)
	for index := range gpus {
		gpu := &gpus[index]
		if !s.heldGPUs().Has(gpu.SlurmID) {
			continue
		}
		gpu.Type = s.typeOf(gpu.SlurmID)
		if gpu.Near.Empty() && threads != nil {
			gpu.Near = translate(s.threadsOfCores(s.coresNear(gpu.SlurmID, gpu.Type)), threads)
		}
	}
	return gpus
}

// heldGPUs includes those of which the job has only shards or a part under MPS.
func (s NodeAllocation) heldGPUs() (ids idset.Set) {
	for _, held := range s.Held {
		if held.isGPU() || held.isPartOfGPU() {
			ids = ids.Union(held.Devices)
		}
	}
	return ids
}

func (s NodeAllocation) typeOf(id int) string {
	for _, held := range s.Held {
		if held.isGPU() && held.Devices.Has(id) {
			return held.Type
		}
	}
	return ""
}

// coresNear falls back on the node's record, which places a type of GPU only if all of them are on one socket.
func (s NodeAllocation) coresNear(id int, gpuType string) idset.Set {
	if id < len(s.GPUCores) && !s.GPUCores[id].Empty() {
		return s.GPUCores[id]
	}
	var sockets idset.Set
	for _, installed := range s.Installed {
		if installed.isGPU() && (gpuType == "" || installed.Type == gpuType) {
			sockets = sockets.Union(installed.Sockets)
		}
	}
	if sockets.Len() != 1 || sockets.First() >= s.Sockets {
		return idset.Set{}
	}
	return idset.Range(sockets.First()*s.Cores, (sockets.First()+1)*s.Cores-1)
}

func (s NodeAllocation) threadsOfCores(cores idset.Set) idset.Set {
	var threads idset.Builder
	for thread := range s.nodeThreads() {
		if cores.Has(thread / s.Threads) {
			threads.Add(thread)
		}
	}
	return threads.Take()
}
