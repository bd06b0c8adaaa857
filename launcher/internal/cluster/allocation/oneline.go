// Reading a cluster that is described in one line, such as nodes=2,sockets=2,cores=8,threads=2,gpus=4.

package allocation

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/cluster/gpu"
)

// shape is a cluster of alike nodes. Cores, NUMA nodes and caches count per socket.
type shape struct {
	nodes, sockets, cores, threads, numa, caches, gpus int
	memoryMB                                           int64
	coresAreCPUs                                       bool
	model                                              string
}

func parseLine(line string) (engine.Allocation, error) {
	s := shape{nodes: 1, sockets: 1, cores: 1, threads: 1, numa: 1, memoryMB: defaultMemoryMB}
	given := map[string]bool{}
	for _, setting := range settingsOf(line) {
		name, value, _ := strings.Cut(setting, "=")
		name = strings.ToLower(name)
		if given[name] {
			return engine.Allocation{}, fmt.Errorf("%s is given twice; keep one", name)
		}
		given[name] = true
		if err := s.set(name, value); err != nil {
			return engine.Allocation{}, err
		}
	}
	s.caches = cmp.Or(s.caches, s.numa)
	if err := s.check(); err != nil {
		return engine.Allocation{}, err
	}
	return s.allocation(), nil
}

// settingsOf splits at commas and spaces, but not at spaces beside an equals sign.
func settingsOf(line string) []string {
	parts := strings.Split(line, "=")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	return strings.FieldsFunc(strings.Join(parts, "="), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func (s *shape) set(name, value string) (err error) {
	perNode := map[string]*int{"sockets": &s.sockets, "cores": &s.cores, "threads": &s.threads, "numa": &s.numa, "caches": &s.caches}
	switch name {
	case "nodes":
		s.nodes, err = parseCount(name, value, 1, maxNodes)
	case "sockets", "cores", "threads", "numa", "caches":
		*perNode[name], err = parseCount(name, value, 1, maxCPUs)
	case "gpus":
		s.gpus, err = parseCount(name, value, 0, gpu.MaxDevices)
	case "memory":
		s.memoryMB, err = parseMemory(value)
	case "model":
		s.model = value
	case "cpu":
		s.coresAreCPUs = value == "core"
		if value != "core" && value != "thread" {
			err = fmt.Errorf("cpu is %.40q; give core or thread, whichever Slurm counts as one CPU", value)
		}
	default:
		err = fmt.Errorf("%.40q is not one of nodes, sockets, cores, threads, cpu, numa, caches, gpus, model and memory; write for example %s",
			name, exampleLine)
	}
	return err
}

func parseCount(name, value string, least, most int) (int, error) {
	count, err := strconv.Atoi(value)
	if err != nil || count < least || count > most {
		return 0, fmt.Errorf("%s is %.40q; give a whole number from %d to %d", name, value, least, most)
	}
	return count, nil
}

// parseMemory reads megabytes, or a size with M, G or T, as --mem does.
func parseMemory(value string) (int64, error) {
	digits, shift := strings.TrimSuffix(strings.ToUpper(value), "B"), 0
	if unit := strings.IndexAny(digits, "MGT"); unit >= 0 && unit == len(digits)-1 {
		digits, shift = digits[:unit], 10*strings.IndexByte("MGT", digits[unit])
	}
	size, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || size < 1 || size > maxMemoryMB>>shift {
		return 0, fmt.Errorf("memory is %.40q; give a node's megabytes, or a size such as 256G", value)
	}
	return size << shift, nil
}

func (s shape) check() error {
	switch cpus := s.sockets * s.cores * s.threads; {
	case cpus > maxCPUs:
		return fmt.Errorf("sockets, cores and threads make %d CPUs a node, above the limit of %d; cores counts per socket", cpus, maxCPUs)
	case s.cores%s.numa != 0:
		return fmt.Errorf("numa=%d does not divide cores=%d; both count per socket", s.numa, s.cores)
	case s.cores%s.caches != 0:
		return fmt.Errorf("caches=%d does not divide cores=%d; both count per socket", s.caches, s.cores)
	default:
		return nil
	}
}

func (s shape) allocation() engine.Allocation {
	cores := s.coreTable()
	node := engine.Node{
		Machine: &topology.Machine{Cores: cores, GPUs: s.gpuTable(cores), CoresAreCPUs: s.coresAreCPUs},
		CPUs:    idset.Range(0, len(cores)*s.threads-1), GPUs: idset.Range(0, s.gpus-1),
		ImpliedGPUs: s.gpus, MemoryMB: s.memoryMB,
	}
	nodes := make([]engine.Node, s.nodes)
	for i := range nodes {
		node.Name = "n" + strconv.Itoa(i+1)
		nodes[i] = node
	}
	return engine.Allocation{Name: describedName, Nodes: nodes}
}

// coreTable numbers the CPUs as most servers do: every core's first thread, then every core's second.
func (s shape) coreTable() []topology.Core {
	cores := make([]topology.Core, s.sockets*s.cores)
	threads := make([]int, s.threads)
	for i := range cores {
		for thread := range threads {
			threads[thread] = i + thread*len(cores)
		}
		cores[i] = topology.Core{CPUs: idset.Of(threads...), Socket: i / s.cores, NUMA: i * s.numa / s.cores, Cache: i * s.caches / s.cores}
	}
	return cores
}

// gpuTable spreads the GPUs evenly over the NUMA nodes, in order.
func (s shape) gpuTable(cores []topology.Core) []topology.GPU {
	domains := cpusBy(cores, func(core topology.Core) int { return core.NUMA })
	var gpus []topology.GPU
	for id := range s.gpus {
		near := domains[id*len(domains)/s.gpus]
		gpus = append(gpus, topology.GPU{Token: strconv.Itoa(id), SlurmID: id, Model: s.model, Minor: gpu.UnknownMinor, Near: near})
	}
	return gpus
}
