package slurm

// This file reads the GPUs' places from gres.conf, which no command of Slurm's shows.

import (
	"cmp"
	"slices"
	"strings"

	"glaunch/engine/hostlist"
	"glaunch/engine/idset"
)

// GRESConf is gres.conf's GPUs. A file that is missing or cannot be read has none, and their places stay unknown.
type GRESConf struct{ lines []gpuLine }

type gpuLine struct {
	nodes   map[string]bool // nil for all
	gpuType string
	gpus    int
	cores   idset.Set
}

// ReadGRESConf looks beside slurm.conf.
func ReadGRESConf(env Env) GRESConf {
	var conf GRESConf
	if readConf(env.BesideConf("gres.conf"), conf.add) != nil {
		return GRESConf{}
	}
	return conf
}

// add takes a line such as "NodeName=n[1-8] Name=gpu Type=a100 File=/dev/nvidia[0-1] Cores=0-31".
func (c *GRESConf) add(values fields) error {
	if !strings.EqualFold(values["name"], "gpu") {
		return nil
	}
	files, filesErr := hostlist.Expand(cmp.Or(values["file"], values["files"]))
	names, namesErr := hostlist.Expand(values["nodename"])
	line := gpuLine{gpuType: values["type"], gpus: max(len(files), 1)} // MultipleFiles are those of one GPU
	line.cores, _ = idset.Parse(cmp.Or(values["cores"], values["cpus"]))
	if names != nil {
		line.nodes = make(map[string]bool, len(names))
		for _, name := range names {
			line.nodes[name] = true
		}
	}
	c.lines = append(c.lines, line)
	return cmp.Or(filesErr, namesErr)
}

// Complete adds a node's GPUCores, if the file lists as many GPUs for it as the controller does.
// Slurm numbers them type by type as slurm.conf has them, and within a type line by line.
func (c GRESConf) Complete(node NodeAllocation) NodeAllocation {
	var lines []gpuLine
	listed := 0
	for _, line := range c.lines {
		if line.nodes == nil || line.nodes[node.Node] {
			lines, listed = append(lines, line), listed+line.gpus
		}
	}
	if listed != countGPUs(node.Installed) {
		return node
	}
	rank := func(line gpuLine) int {
		return slices.IndexFunc(node.Installed, func(g GRES) bool { return g.isGPU() && strings.EqualFold(g.Type, line.gpuType) })
	}
	slices.SortStableFunc(lines, func(a, b gpuLine) int { return rank(a) - rank(b) })
	node.GPUCores = nil
	for _, line := range lines {
		node.GPUCores = append(node.GPUCores, slices.Repeat([]idset.Set{line.cores}, line.gpus)...)
	}
	return node
}
