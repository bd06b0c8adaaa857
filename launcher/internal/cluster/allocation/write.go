// Writing an allocation as a cluster file.

package allocation

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/cluster/gpu"
)

// ClusterJSON returns the cluster file that describes an allocation. A run of alike nodes shares one entry.
func ClusterJSON(described engine.Allocation) ([]byte, error) {
	cluster := clusterEntry{ThreadsPerCore: described.ThreadsPerCore, EnforceBinding: described.EnforceBinding, Site: siteEntryOf(described.Defaults)}
	for _, run := range Runs(described.Nodes) {
		entry := nodeEntryOf(run[0])
		entry.Name = NamesOf(run)
		cluster.Nodes = append(cluster.Nodes, entry)
	}
	text, err := json.MarshalIndent(cluster, "", "  ")
	return foldLists(string(text)), err
}

// Runs splits nodes into runs that differ only in their names.
func Runs(nodes []engine.Node) [][]engine.Node {
	var runs [][]engine.Node
	for start, end := 0, 1; start < len(nodes); end++ {
		if end == len(nodes) || !alike(nodes[start], nodes[end]) {
			runs, start = append(runs, nodes[start:end]), end
		}
	}
	return runs
}

func alike(a, b engine.Node) bool {
	a.Name = b.Name
	return reflect.DeepEqual(a, b)
}

// NamesOf returns the nodes' names as a host list.
func NamesOf(nodes []engine.Node) string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return hostlist.Compress(names)
}

func siteEntryOf(site engine.SiteDefaults) siteEntry {
	return siteEntry{
		BlockAcrossSockets: site.BlockAcrossSockets, PackNodes: site.PackNodes, OneTaskPerCore: site.OneTaskPerCore,
		WholeStepsTakeGPUs: site.WholeStepsTakeGPUs, Unconfined: site.Unconfined, GPUsInRankOrder: site.GPUsInRankOrder,
		BySwitch: site.BySwitch, ConfinesDevices: site.ConfinesDevices,
		Binding: bindingNames()[site.Binding], Fallback: bindingNames()[site.Fallback],
	}
}

func nodeEntryOf(node engine.Node) nodeEntry {
	cores := node.Machine.Cores
	entry := nodeEntry{
		Sockets:      listsOf(cpusBy(cores, func(core topology.Core) int { return core.Socket })),
		NUMA:         listsOf(cpusBy(cores, func(core topology.Core) int { return core.NUMA })),
		CoresAreCPUs: node.Machine.CoresAreCPUs,
		GPUs:         []gpuEntry{},
		Features:     node.Features,
		Job:          jobEntryOf(node),
	}
	entry.NUMA = append(entry.NUMA, make([]string, max(0, node.Machine.MemoryOnly.Last()+1-len(entry.NUMA)))...)
	var all idset.Set
	for _, core := range cores {
		entry.Cores, all = append(entry.Cores, core.CPUs.String()), all.Union(core.CPUs)
	}
	if caches := listsOf(cpusBy(cores, func(core topology.Core) int { return core.Cache })); !slices.Equal(caches, entry.Sockets) {
		entry.Caches = caches
	}
	for id, device := range node.Machine.GPUs {
		entry.GPUs = append(entry.GPUs, gpuEntryOf(id, device, all))
	}
	return entry
}

func jobEntryOf(node engine.Node) jobEntry {
	return jobEntry{
		CPUs: new(node.CPUs.String()), GPUs: new(node.GPUs.String()), MemoryMB: unless(node.MemoryMB, 0),
		ImpliedGPUs: unless(node.ImpliedGPUs, node.GPUs.Len()), ImpliedGPUType: node.ImpliedGPUType, CPULimit: node.CPULimit, HetGroup: node.HetGroup,
		Switch: node.Switch, GRES: amountEntriesOf(node.GRES), ImpliedGRES: amountEntriesOf(node.ImpliedGRES),
	}
}

func gpuEntryOf(id int, device topology.GPU, online idset.Set) gpuEntry {
	entry := gpuEntry{
		CPUs: device.Near.Intersect(online).String(), Vendor: string(device.Vendor), Model: device.Model, Type: device.Type,
		UUID: device.UUID, PCI: device.PCI, Minor: unless(device.Minor, gpu.UnknownMinor), SlurmID: unless(device.SlurmID, id),
		Links: device.Links,
	}
	if device.Token != strconv.Itoa(id) {
		entry.Token = device.Token
	}
	return entry
}

// unless leaves out a value that goes without saying.
func unless[T comparable](value, usual T) *T {
	if value == usual {
		return nil
	}
	return &value
}

// cpusBy returns the CPUs of each group, by the group's id.
func cpusBy(cores []topology.Core, groupOf func(topology.Core) int) []idset.Set {
	var groups []idset.Set
	for _, core := range cores {
		group := groupOf(core)
		groups = append(groups, make([]idset.Set, max(0, group+1-len(groups)))...)
		groups[group] = groups[group].Union(core.CPUs)
	}
	return groups
}

func listsOf(sets []idset.Set) []string {
	lists := make([]string, len(sets))
	for i, set := range sets {
		lists[i] = set.String()
	}
	return lists
}

// foldLists puts each field of a node, and each GPU, on one line of the indented JSON.
func foldLists(indented string) []byte {
	const fieldIndent = len("      ")
	var folded []byte
	previous := ""
	for line := range strings.SplitSeq(indented, "\n") {
		text := strings.TrimLeft(line, " ")
		indent := len(line) - len(text)
		closes := strings.HasPrefix(text, "]") && previous != "}" || strings.HasPrefix(text, "}")
		switch {
		case indent < fieldIndent || indent == fieldIndent && !closes || text == "{":
			folded = append(append(folded, '\n'), line...)
		case strings.HasSuffix(previous, ","):
			folded = append(append(folded, ' '), text...)
		default:
			folded = append(folded, text...)
		}
		previous = text
	}
	return append(folded[min(1, len(folded)):], '\n')
}
