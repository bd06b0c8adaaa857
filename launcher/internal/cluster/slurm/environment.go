// Package slurm learns about a job from its environment and from scontrol, and finds the real srun.
package slurm

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"glaunch/engine/hostlist"
)

// Env reads a variable.
type Env func(string) (string, bool)

// Get returns a variable, or "" if it is unset.
func (e Env) Get(name string) string {
	value, _ := e(name)
	return value
}

// Number returns a variable's value, or 0 if it is not a count.
func (e Env) Number(name string) int { return count(e.Get(name)) }

func (e Env) first(names ...string) string {
	for _, name := range names {
		if value := e.Get(name); value != "" {
			return value
		}
	}
	return ""
}

func count(text string) int {
	number, err := strconv.Atoi(text)
	if err != nil {
		return 0
	}
	return max(number, 0)
}

// JobID returns the id of the Slurm job, or "" outside one. An id that glaunch made up is none.
func (e Env) JobID() string {
	if id := e.first("SLURM_JOB_ID", "SLURM_JOBID"); id != e.Get("GLAUNCH_JOB_ID") {
		return id
	}
	return ""
}

// LeaderID is the same in all components of a heterogeneous job.
func (e Env) LeaderID() string {
	return e.first("SLURM_JOB_ID_HET_GROUP_0", "SLURM_JOB_ID", "SLURM_JOBID")
}

// NodeName is Slurm's name for this machine.
func (e Env) NodeName() string {
	if name := e.Get("SLURMD_NODENAME"); name != "" {
		return name
	}
	host, _ := os.Hostname() // uname cannot fail
	short, _, _ := strings.Cut(host, ".")
	return short
}

func (e Env) nodeList() string { return e.first("SLURM_JOB_NODELIST", "SLURM_NODELIST") }

func (e Env) heterogeneous() bool { return e.Number("SLURM_HET_SIZE") > 1 }

// IsOutside tells salloc's shell from a process that Slurm has started on a node. The host's name cannot.
func (e Env) IsOutside() bool {
	return e.Get("SLURMD_NODENAME") == "" && e.Get("SLURM_SUBMIT_HOST") != ""
}

// nodes returns what the environment tells of each node, for when scontrol does not answer.
func (e Env) nodes() (all []NodeAllocation, err error) {
	if !e.heterogeneous() {
		return e.nodesOf(e.nodeList(), "")
	}
	for group := range e.Number("SLURM_HET_SIZE") {
		suffix := "_HET_GROUP_" + strconv.Itoa(group)
		nodes, err := e.nodesOf(e.Get("SLURM_JOB_NODELIST"+suffix), suffix)
		if err != nil || len(nodes) == 0 {
			return nil, fmt.Errorf("SLURM_JOB_NODELIST%s does not list that component's nodes; leave the job's variables as Slurm set them", suffix)
		}
		for _, node := range nodes {
			node.HetGroup = group
			all = append(all, node)
		}
	}
	return all, nil
}

func (e Env) nodesOf(list, suffix string) ([]NodeAllocation, error) {
	if list == "" {
		return nil, nil
	}
	names, err := hostlist.Expand(list)
	if err != nil {
		return nil, fmt.Errorf("SLURM_JOB_NODELIST: %w", err)
	}
	cpus := expandCounts(e.Get("SLURM_JOB_CPUS_PER_NODE"+suffix), len(names))
	nodes := make([]NodeAllocation, len(names))
	for index, name := range names {
		memory := e.Number("SLURM_MEM_PER_NODE" + suffix)
		if memory == 0 {
			memory = cpus[index] * e.Number("SLURM_MEM_PER_CPU"+suffix)
		}
		nodes[index] = NodeAllocation{Node: name, CPUs: cpus[index], MemoryMB: int64(memory), ImpliedGPUs: allGPUs}
	}
	return nodes, nil
}

// expandCounts turns "4(x2),1" into 4, 4, 1. What the text does not cover is 0.
func expandCounts(text string, nodes int) []int {
	counts, next := make([]int, nodes), 0
	for run := range strings.SplitSeq(text, ",") {
		value, times, _ := strings.Cut(strings.TrimSuffix(run, ")"), "(x")
		for range min(max(count(times), 1), nodes-next) {
			counts[next] = count(value)
			next++
		}
	}
	return counts
}

// TasksPerNode returns the tasks that the job asked for on each of its nodes, or 0 where it does not say.
func (e Env) TasksPerNode(nodes int) []int { return expandCounts(e.Get("SLURM_TASKS_PER_NODE"), nodes) }
