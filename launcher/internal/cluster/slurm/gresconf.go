package slurm

// This file reads the GPUs' places from gres.conf, which no command of Slurm's shows.

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"glaunch/engine/hostlist"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/sys/text"
)

const (
	maxConfMiB      = 16
	maxIncludeDepth = 4
)

// GRESConf is gres.conf's GPUs. A file that is missing or cannot be read has none, and their places stay unknown.
type GRESConf struct{ lines []gpuLine }

type gpuLine struct {
	nodes   map[string]bool // nil for all
	gpuType string
	gpus    int
	cores   idset.Set
}

// ReadGRESConf looks beside slurm.conf, whose path Slurm gives to every job and step.
func ReadGRESConf(env Env) GRESConf {
	var conf GRESConf
	folder := filepath.Dir(cmp.Or(env.Get("SLURM_CONF"), "/etc/slurm/slurm.conf"))
	if conf.read(folder, "gres.conf", 0) != nil {
		return GRESConf{}
	}
	return conf
}

func (c *GRESConf) read(folder, name string, depth int) error {
	if !filepath.IsAbs(name) {
		name = filepath.Join(folder, name)
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	var words []string
	return text.EachLine(file, maxConfMiB, func(line string) error {
		line, _, _ = strings.Cut(line, "#")
		line, continues := strings.CutSuffix(strings.TrimSpace(line), `\`)
		words = append(words, strings.Fields(line)...)
		if continues {
			return nil
		}
		defer func() { words = nil }()
		if len(words) == 2 && strings.EqualFold(words[0], "include") && depth < maxIncludeDepth {
			return c.read(folder, words[1], depth+1)
		}
		return c.add(words)
	})
}

// add takes a line such as "NodeName=n[1-8] Name=gpu Type=a100 File=/dev/nvidia[0-1] Cores=0-31".
func (c *GRESConf) add(words []string) error {
	values := fields{}
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		values[strings.ToLower(key)] = strings.Trim(value, `"`)
	}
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
