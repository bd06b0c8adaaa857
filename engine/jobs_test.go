package engine

// Made-up jobs, and a short way to write down plans.

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

// machineOf has a NUMA node and a cache a socket, and numbers all first threads before any second.
func machineOf(sockets, cores, threads int, gpusNear ...string) *topology.Machine {
	machine := &topology.Machine{}
	for core := range sockets * cores {
		var cpus idset.Builder
		for thread := range threads {
			cpus.Add(thread*sockets*cores + core)
		}
		socket := core / cores
		machine.Cores = append(machine.Cores, topology.Core{CPUs: cpus.Take(), Socket: socket, NUMA: socket, Cache: socket})
	}
	for _, near := range gpusNear {
		machine.GPUs = append(machine.GPUs, topology.GPU{Near: ids(near), Model: "NVIDIA A100-SXM4-80GB"})
	}
	return machine
}

func jobOf(nodes int, machine *topology.Machine) Allocation {
	job := Allocation{Name: "job 4711"}
	var cpus idset.Set
	for _, core := range machine.Cores {
		cpus = cpus.Union(core.CPUs)
	}
	for index := range nodes {
		job.Nodes = append(job.Nodes, Node{
			Name: fmt.Sprint("n", index+1), Machine: machine, CPUs: cpus, MemoryMB: 1000,
			GPUs: idset.Range(0, len(machine.GPUs)-1), ImpliedGPUs: len(machine.GPUs),
		})
	}
	return job
}

func jobWithCPUs(machine *topology.Machine, cpus ...string) Allocation {
	job := jobOf(len(cpus), machine)
	for index := range cpus {
		job.Nodes[index].CPUs = ids(cpus[index])
	}
	return job
}

func ids(text string) idset.Set {
	set, err := idset.Parse(text)
	if err != nil {
		panic(err)
	}
	return set
}

func list(entries ...string) (sets []idset.Set) {
	for _, entry := range entries {
		sets = append(sets, ids(entry))
	}
	return sets
}

func typed(value int) Count { return Count{Value: value} }

func inherited(value int) Count { return Count{Value: value, Variable: "SLURM_COUNT"} }

// written gives "node:cpus/gpus" by rank, naming a node only where it changes.
func written(plan Plan) string {
	nodes, words := make([]string, plan.Tasks), make([]string, plan.Tasks)
	for _, part := range plan.Nodes {
		for _, task := range part.Tasks {
			nodes[task.Rank], words[task.Rank] = part.Node, strings.TrimSuffix(fmt.Sprintf("%s/%s", task.CPUs, task.GPUs), "/")
		}
	}
	for rank := range words {
		if rank == 0 || nodes[rank] != nodes[rank-1] {
			words[rank] = nodes[rank] + ":" + words[rank]
		}
	}
	return strings.Join(words, " ")
}

func mustPlace(t *testing.T, job Allocation, usage Usage, requests ...Request) Plan {
	t.Helper()
	plan, err := Place(job, requests, usage)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func wantPlan(t *testing.T, want string, job Allocation, usage Usage, requests ...Request) Plan {
	t.Helper()
	plan := mustPlace(t, job, usage, requests...)
	if got := written(plan); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	return plan
}

func wantRefusal(t *testing.T, want string, job Allocation, usage Usage, requests ...Request) {
	t.Helper()
	if _, err := Place(job, requests, usage); !isFinal(err) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a refusal with %q", err, want)
	}
}

func wantBusy(t *testing.T, job Allocation, usage Usage, requests ...Request) {
	t.Helper()
	if plan, err := Place(job, requests, usage); !errors.Is(err, ErrBusy) {
		t.Errorf("got %s, %v; want to wait", written(plan), err)
	}
}

// book does what the ledger does with a plan.
func book(usage *Usage, plan Plan) {
	usage.NextNode = plan.NextNode
	for _, part := range plan.Nodes {
		if plan.Sharing == Booked {
			usage.Held = append(usage.Held, part.Holding)
		} else {
			usage.Shared = append(usage.Shared, part.Holding)
		}
	}
}

func holding(node, cpus, gpus string) Usage {
	return Usage{Held: []Holding{{Node: node, CPUs: ids(cpus), GPUs: ids(gpus)}}}
}
