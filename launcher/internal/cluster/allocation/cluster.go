// Making an allocation of a cluster file's entries: the nodes and the job's part of each.

package allocation

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

func parseCluster(data []byte) (engine.Allocation, error) {
	cluster, err := decodeCluster(data)
	if err != nil {
		return engine.Allocation{}, err
	}
	if cluster.ThreadsPerCore < 0 {
		return engine.Allocation{}, errors.New("threads_per_core is negative; leave it out to use every thread")
	}
	defaults, siteErr := cluster.Site.defaults()
	nodes, nodesErr := nodesOf(cluster.Nodes)
	described := engine.Allocation{
		Name: describedName, Nodes: nodes, ThreadsPerCore: cluster.ThreadsPerCore, EnforceBinding: cluster.EnforceBinding, Defaults: defaults,
	}
	return described, cmp.Or(siteErr, nodesErr)
}

func (s siteEntry) defaults() (engine.SiteDefaults, error) {
	binding, bindingErr := bindingNamed(s.Binding)
	fallback, fallbackErr := bindingNamed(s.Fallback)
	return engine.SiteDefaults{
		BlockAcrossSockets: s.BlockAcrossSockets, PackNodes: s.PackNodes, OneTaskPerCore: s.OneTaskPerCore,
		WholeStepsTakeGPUs: s.WholeStepsTakeGPUs, Unconfined: s.Unconfined, GPUsInRankOrder: s.GPUsInRankOrder, Binding: binding, Fallback: fallback,
		BySwitch: s.BySwitch, ConfinesDevices: s.ConfinesDevices,
	}, cmp.Or(bindingErr, fallbackErr)
}

func bindingNamed(name string) (engine.CPUBindMode, error) {
	for mode, known := range bindingNames() {
		if known == name {
			return mode, nil
		}
	}
	return 0, fmt.Errorf("site: %.40q is not a binding; use none, threads, cores, sockets or ldoms", name)
}

func nodesOf(entries []nodeEntry) ([]engine.Node, error) {
	if len(entries) == 0 {
		return nil, errors.New(`it describes no node; list them under "nodes"`)
	}
	var nodes []engine.Node
	var machine *topology.Machine
	var cpus idset.Set
	taken := nameSet{}
	for i, entry := range entries {
		names, err := taken.add(entry.Name)
		if err != nil {
			return nil, fmt.Errorf("node entry %d: %w", i+1, err)
		}
		if i == 0 || !entry.hasHardwareOf(entries[i-1]) { // a run of alike nodes shares one machine
			machine, cpus, err = entry.machine()
		}
		var node engine.Node
		if err == nil {
			node, err = entry.node(machine, cpus)
		}
		if err != nil {
			return nil, fmt.Errorf("node %.60s: %w", names[0], err)
		}
		for _, node.Name = range names {
			nodes = append(nodes, node)
		}
	}
	return nodes, nil
}

type nameSet map[string]bool

// add takes a name, or a host list for several alike nodes.
func (taken nameSet) add(hosts string) ([]string, error) {
	names, err := hostlist.Expand(hosts)
	switch {
	case strings.TrimSpace(hosts) == "" || err == nil && len(names) == 0:
		return nil, errors.New(`it needs a "name"`)
	case err != nil:
		return nil, err
	case len(taken)+len(names) > maxNodes:
		return nil, fmt.Errorf("the cluster has more than the limit of %d nodes", maxNodes)
	}
	for _, name := range names {
		if strings.ContainsFunc(name, isNotForNames) {
			return nil, fmt.Errorf("the name %.60q may hold only letters, digits, '.', '-' and '_'", name)
		}
		if taken[name] {
			return nil, fmt.Errorf("the name %q is used twice; give each node its own", name)
		}
		taken[name] = true
	}
	return names, nil
}

func isNotForNames(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(".-_", r)
}

func (n nodeEntry) node(machine *topology.Machine, all idset.Set) (engine.Node, error) {
	cpus, cpusErr := partOf("cpus", n.Job.CPUs, all)
	gpus, gpusErr := partOf("gpus", n.Job.GPUs, idset.Range(0, len(n.GPUs)-1))
	node := engine.Node{
		Machine: machine, CPUs: cpus, GPUs: gpus, Features: n.Features, HetGroup: n.Job.HetGroup,
		Switch: n.Job.Switch, GRES: gresOf(n.Job.GRES), ImpliedGRES: gresOf(n.Job.ImpliedGRES),
		ImpliedGPUs: valueOr(n.Job.ImpliedGPUs, gpus.Len()), MemoryMB: valueOr(n.Job.MemoryMB, defaultMemoryMB),
		ImpliedGPUType: n.Job.ImpliedGPUType, CPULimit: n.Job.CPULimit,
	}
	return node, cmp.Or(cpusErr, gpusErr, checkPart(node), checkTokens(node))
}

func (n nodeEntry) hasHardwareOf(other nodeEntry) bool {
	n.Name, n.Features, n.Job = other.Name, other.Features, other.Job
	return reflect.DeepEqual(n, other)
}

func partOf(field string, list *string, all idset.Set) (idset.Set, error) {
	if list == nil {
		return all, nil
	}
	part, err := idset.Parse(*list)
	if err != nil {
		return part, fmt.Errorf("job.%s: %w", field, err)
	}
	if !all.Contains(part) {
		return part, fmt.Errorf("job.%s names %.60s, but the node has %.60s", field, part.Without(all), cmp.Or(all.String(), "none"))
	}
	return part, nil
}

func checkPart(node engine.Node) error {
	switch {
	case node.CPUs.Empty():
		return errors.New("job.cpus is empty; name some CPUs, or leave it out for all")
	case node.MemoryMB < 1 || node.MemoryMB > maxMemoryMB:
		return fmt.Errorf("job.memory_mb is %d; give 1 to %d, or leave it out", node.MemoryMB, maxMemoryMB)
	case node.ImpliedGPUs < 0 || node.ImpliedGPUs > node.GPUs.Len():
		return fmt.Errorf("job.implied_gpus is %d, but the job has %d GPUs here", node.ImpliedGPUs, node.GPUs.Len())
	case node.CPULimit < 0 || node.CPULimit > node.CPUs.Len():
		return fmt.Errorf("job.cpu_limit is %d; give 1 to the job's %d, or leave it out", node.CPULimit, node.CPUs.Len())
	case node.HetGroup < 0 || node.HetGroup >= maxNodes:
		return fmt.Errorf("job.het_group is %d; count the groups from 0", node.HetGroup)
	default:
		return nil
	}
}

// checkTokens looks only at the job's GPUs: under a device cgroup their tokens repeat those of others.
func checkTokens(node engine.Node) error {
	owner := map[string]int{}
	for id := range node.GPUs.Intersect(idset.Range(0, len(node.Machine.GPUs)-1)).All() {
		token := node.Machine.GPUs[id].Token
		if other, taken := owner[token]; taken {
			return fmt.Errorf("the job's GPUs %d and %d both have the token %q; give each its own", other, id, token)
		}
		owner[token] = id
	}
	return nil
}

func valueOr[T any](given *T, otherwise T) T {
	if given == nil {
		return otherwise
	}
	return *given
}
