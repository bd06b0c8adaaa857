package slurm

// This file asks the controller about the job, its nodes and the site.

import (
	"context"
	"os/exec"
	"slices"
	"sync"
	"time"

	"glaunch/engine/hostlist"
)

// controllerPatience is twice Slurm's default MessageTimeout.
const controllerPatience = 20 * time.Second

// Facts is what glaunch needs to know of a job, other than its hardware.
type Facts struct {
	Nodes          []NodeAllocation // in the job's order
	ThreadsPerCore int
	Site           Site
	// Confirmed is false when scontrol did not answer, so that all comes from the environment.
	Confirmed bool
}

// Ask runs scontrol, so no task may be running yet.
func Ask(env Env) (Facts, error) {
	shares, err := env.shares()
	if err != nil {
		return Facts{}, err
	}
	var config, job, nodes string
	var queries sync.WaitGroup
	queries.Go(func() { config = scontrol("show", "config") })
	queries.Go(func() { nodes = describeNodes(shares) })
	job = scontrol("--details", "show", "job", env.LeaderID())
	queries.Wait()

	facts := Facts{Nodes: shares, ThreadsPerCore: env.Number("SLURM_THREADS_PER_CORE"), Site: parseSite(config)}
	if confirmed, threads := parseJob(job, env.LeaderID()); len(confirmed) > 0 {
		facts.Nodes, facts.ThreadsPerCore, facts.Confirmed = confirmed, threads, true
	}
	if len(facts.Nodes) == 0 {
		facts.Nodes = []NodeAllocation{{Node: env.NodeName(), ImpliedGPUs: allGPUs}}
	}
	if len(facts.Nodes) > len(shares) {
		nodes = describeNodes(facts.Nodes)
	}
	addNodeDetails(facts.Nodes, nodes)
	return facts, nil
}

// Node returns the job's share of a node.
func (f Facts) Node(node string) (NodeAllocation, bool) {
	if index := slices.IndexFunc(f.Nodes, func(s NodeAllocation) bool { return s.Node == node }); index >= 0 {
		return f.Nodes[index], true
	}
	return NodeAllocation{}, false
}

func describeNodes(shares []NodeAllocation) string {
	if len(shares) == 0 {
		return ""
	}
	return scontrol("--oneliner", "show", "node", nodeList(shares))
}

func nodeList(shares []NodeAllocation) string {
	names := make([]string, len(shares))
	for index, share := range shares {
		names[index] = share.Node
	}
	return hostlist.Compress(names)
}

// scontrol returns nothing on failure: a container often has the job's variables but not Slurm's commands.
func scontrol(args ...string) string {
	ctx, cancel := context.WithTimeout(context.Background(), controllerPatience)
	defer cancel()
	command := exec.CommandContext(ctx, "scontrol", args...)
	command.WaitDelay = time.Second
	output, err := command.Output()
	if err != nil {
		return ""
	}
	return string(output)
}
