package engine

// Random machines, jobs and requests for the property tests.

import (
	"fmt"

	"pgregory.net/rapid"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

func upTo(t *rapid.T, least, most int) int { return rapid.IntRange(least, most).Draw(t, "number") }

func oneIn(t *rapid.T, chances int) bool {
	return rapid.Uint32().Draw(t, "chance")*2654435761>>8%uint32(chances) == 1
}

// drawMachine numbers its CPUs in any order, and may have caches and cores of unequal sizes.
func drawMachine(t *rapid.T) *topology.Machine {
	sockets, domains, cores, threads := upTo(t, 1, 3), upTo(t, 1, 2), upTo(t, 1, 6), upTo(t, 1, 4)
	cacheCores, unequal := upTo(t, 1, cores), oneIn(t, 4)
	first := 1000 * upTo(t, 0, 1)
	cpus := rapid.Permutation(idset.Range(first, first+sockets*domains*cores*threads-1).IDs()).Draw(t, "cpus")
	machine := &topology.Machine{}
	for index := range sockets * domains * cores {
		count, numa := threads, index/cores
		if unequal {
			count = upTo(t, 1, threads)
		}
		machine.Cores = append(machine.Cores, topology.Core{
			CPUs: idset.Of(cpus[index*threads:][:count]...), Socket: numa / domains, NUMA: numa,
			Cache: numa*ceilDiv(cores, cacheCores) + index%cores/cacheCores,
		})
	}
	for range upTo(t, 0, 4) {
		machine.GPUs = append(machine.GPUs, topology.GPU{Near: rapid.SampledFrom(numaDomains(machine)).Draw(t, "near").cpus})
	}
	return machine
}

func drawPart(t *rapid.T, all idset.Set) idset.Set {
	if all.Empty() || !oneIn(t, 2) {
		return all
	}
	return idset.Of(rapid.SliceOfN(rapid.SampledFrom(all.IDs()), 1, 2*all.Len()).Draw(t, "part")...)
}

func drawJob(t *rapid.T) Allocation {
	job := Allocation{Name: "job 4711"}
	for index := range upTo(t, 1, 3) {
		node := jobOf(1, drawMachine(t)).Nodes[0]
		node.Name, node.CPUs, node.GPUs = fmt.Sprint("n", index+1), drawPart(t, node.CPUs), drawPart(t, node.GPUs)
		node.Machine.CoresAreCPUs = oneIn(t, 6)
		node.ImpliedGPUs = node.GPUs.Len() * upTo(t, 0, 1)
		job.Nodes = append(job.Nodes, node)
	}
	if oneIn(t, 6) {
		job.ThreadsPerCore = 1
	}
	job.EnforceBinding = oneIn(t, 12)
	if oneIn(t, 4) {
		job.Defaults = SiteDefaults{
			BlockAcrossSockets: oneIn(t, 2), PackNodes: oneIn(t, 2), OneTaskPerCore: oneIn(t, 2), WholeStepsTakeGPUs: oneIn(t, 4),
			Binding: CPUBindMode(upTo(t, 0, 5)), Fallback: CPUBindMode(upTo(t, 0, 5)),
		}
	}
	return job
}

func drawCount(t *rapid.T, chances, most int) Count {
	switch {
	case !oneIn(t, chances):
		return Count{}
	case oneIn(t, 3):
		return inherited(upTo(t, 1, most))
	}
	return typed(upTo(t, 1, most))
}

func drawList(t *rapid.T, from idset.Set) (entries []idset.Set) {
	for range upTo(t, 1, 3) {
		entries = append(entries, drawPart(t, idset.Of(rapid.SliceOfN(rapid.SampledFrom(from.IDs()), 1, 2).Draw(t, "entry")...)))
	}
	return entries
}

func drawRequest(t *rapid.T, job Allocation) Request {
	r := Request{
		Tasks: drawCount(t, 2, 12), MinNodes: drawCount(t, 3, 3), CPUsPerTask: drawCount(t, 2, 5),
		TasksPerNode: drawCount(t, 8, 5), TasksPerSocket: drawCount(t, 10, 3), TasksPerCore: drawCount(t, 10, 2),
		ThreadsPerCore: drawCount(t, 10, 2), Exact: oneIn(t, 3), Overcommit: oneIn(t, 10),
		Distribution: Distribution{Order(upTo(t, 0, 4)), Order(upTo(t, 0, 3)), upTo(t, 1, 3), Packing(upTo(t, 0, 2))},
		CPUBind:      CPUBind{CPUBindMode(upTo(t, 0, int(BindAuto))), drawList(t, job.Nodes[0].CPUs), oneIn(t, 12)},
		GPUs: GPURequest{
			Total: drawCount(t, 10, 4), PerNode: drawCount(t, 12, 2), PerTask: drawCount(t, 10, 2),
			TasksPerGPU: drawCount(t, 14, 3), CPUsPerGPU: drawCount(t, 14, 3), EnforceBinding: oneIn(t, 14),
		},
	}
	drawRarities(t, job, &r)
	return r
}

func drawRarities(t *rapid.T, job Allocation, r *Request) {
	if oneIn(t, 4) {
		r.Sharing = Sharing(upTo(t, 1, 2))
	}
	if oneIn(t, 8) {
		r.Hint = Hint(upTo(t, 1, 4))
	}
	if oneIn(t, 4) {
		r.GPUBind = GPUBind{GPUBindMode(upTo(t, 1, 5)), upTo(t, 1, 2), drawList(t, ids("0-1"))}
	}
	if oneIn(t, 8) {
		r.MemoryBind = MemoryBind{Mode: MemoryBindMode(upTo(t, 1, 3)), List: drawList(t, ids("0-1"))}
	}
	if oneIn(t, 4) {
		megabytes := int64(upTo(t, 1, 600))
		r.Memory = rapid.SampledFrom([]MemoryRequest{{PerNodeMB: megabytes}, {PerCPUMB: megabytes}, {PerGPUMB: megabytes}}).Draw(t, "memory")
	}
	if oneIn(t, 6) {
		for range upTo(t, 1, 3) {
			r.Hosts = append(r.Hosts, job.Nodes[upTo(t, 0, len(job.Nodes)-1)].Name)
		}
		if oneIn(t, 2) {
			r.Distribution.Nodes = Arbitrary
		}
	}
}
