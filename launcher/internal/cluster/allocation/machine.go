// Making a machine of a cluster file's node entry, and checking that its parts fit together.

package allocation

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/cluster/gpu"
)

// machine also returns all of its CPUs.
func (n nodeEntry) machine() (*topology.Machine, idset.Set, error) {
	cores, all, err := parseCores(n.Cores)
	if err != nil {
		return nil, all, err
	}
	if err := n.group(cores, all); err != nil {
		return nil, all, err
	}
	gpus, err := parseGPUs(n.GPUs, all)
	return &topology.Machine{Cores: cores, GPUs: gpus, MemoryOnly: n.memoryOnly(), CoresAreCPUs: n.CoresAreCPUs}, all, err
}

// memoryOnly returns the NUMA nodes that list no CPU.
func (n nodeEntry) memoryOnly() idset.Set {
	var ids []int
	for id, list := range n.NUMA {
		if cpus, _ := idset.Parse(list); cpus.Empty() {
			ids = append(ids, id)
		}
	}
	return idset.Of(ids...)
}

func parseCores(lists []string) (cores []topology.Core, all idset.Set, err error) {
	if len(lists) == 0 {
		return nil, all, errors.New(`it needs "cores", each with its CPUs, such as ["0,2", "1,3"]`)
	}
	for i, list := range lists {
		cpus, err := idset.Parse(list)
		switch {
		case err != nil:
			return nil, all, fmt.Errorf("cores[%d]: %w", i, err)
		case cpus.Empty():
			return nil, all, fmt.Errorf("cores[%d] has no CPU; remove it", i)
		case cpus.Last() >= maxCPUs:
			return nil, all, fmt.Errorf("cores[%d] has CPU %d, but ids end at %d", i, cpus.Last(), maxCPUs-1)
		case all.Meets(cpus):
			return nil, all, fmt.Errorf("cores[%d] has CPU %d, which an earlier core has too", i, all.Intersect(cpus).First())
		}
		cores, all = append(cores, topology.Core{CPUs: cpus}), all.Union(cpus)
	}
	return cores, all, nil
}

// group gives each core its socket, NUMA node and cache. Left out, the latter two are the sockets.
func (n nodeEntry) group(cores []topology.Core, all idset.Set) error {
	sockets := listsOr(n.Sockets, []string{all.String()})
	socketOf, socketErr := groupsOf("sockets", sockets, cores, all)
	numaOf, numaErr := groupsOf("numa", listsOr(n.NUMA, sockets), cores, all)
	cacheOf, cacheErr := groupsOf("caches", listsOr(n.Caches, sockets), cores, all)
	if err := cmp.Or(socketErr, numaErr, cacheErr); err != nil {
		return err
	}
	caches, socket := ranking{}, -1
	for i := range cores {
		cpu := cores[i].CPUs.First()
		if socketOf[cpu] != socket && socketOf[cpu] != socket+1 {
			return fmt.Errorf("cores[%d] is in sockets[%d], out of turn; list the cores socket by socket, and no empty socket", i, socketOf[cpu])
		}
		socket = socketOf[cpu]
		cores[i].Socket, cores[i].NUMA, cores[i].Cache = socket, numaOf[cpu], caches.of(0, cacheOf[cpu])
	}
	if socket != len(sockets)-1 {
		return fmt.Errorf("sockets[%d] has no CPU; remove it", socket+1)
	}
	return nil
}

func listsOr(lists, otherwise []string) []string {
	if len(lists) == 0 {
		return otherwise
	}
	return lists
}

// groupsOf returns, for each CPU, the position of the one list that holds all of its core.
func groupsOf(field string, lists []string, cores []topology.Core, all idset.Set) (map[int]int, error) {
	if len(lists) > maxCPUs {
		return nil, fmt.Errorf("%s has more than the limit of %d entries", field, maxCPUs)
	}
	groupOf, left := map[int]int{}, all
	for group, list := range lists {
		cpus, err := parseCPUs(list, all)
		if err != nil {
			return nil, fmt.Errorf("%s[%d]: %w", field, group, err)
		}
		if !left.Contains(cpus) {
			return nil, fmt.Errorf("%s[%d] has CPU %d, which an earlier entry has too", field, group, cpus.Without(left).First())
		}
		for cpu := range cpus.All() {
			groupOf[cpu] = group
		}
		left = left.Without(cpus)
	}
	if !left.Empty() {
		return nil, fmt.Errorf("%s leaves out CPUs %.60s; put each CPU in one entry", field, left)
	}
	for i, core := range cores {
		for cpu := range core.CPUs.All() {
			if first := groupOf[core.CPUs.First()]; groupOf[cpu] != first {
				return nil, fmt.Errorf("cores[%d] is split between %s[%d] and %[2]s[%[4]d]; keep a core's CPUs together", i, field, first, groupOf[cpu])
			}
		}
	}
	return groupOf, nil
}

func parseCPUs(list string, all idset.Set) (idset.Set, error) {
	cpus, err := idset.Parse(list)
	if err == nil && !all.Contains(cpus) {
		return cpus, fmt.Errorf("no core has CPUs %.60s", cpus.Without(all))
	}
	return cpus, err
}

func parseGPUs(entries []gpuEntry, all idset.Set) ([]topology.GPU, error) {
	if len(entries) > gpu.MaxDevices {
		return nil, fmt.Errorf("it has more than the limit of %d GPUs", gpu.MaxDevices)
	}
	var gpus []topology.GPU
	for id, entry := range entries {
		parsed, err := entry.parse(id, all)
		if err = cmp.Or(err, checkLinks(id, entries)); err != nil {
			return nil, fmt.Errorf("gpus[%d]: %w", id, err)
		}
		gpus = append(gpus, parsed)
	}
	return gpus, nil
}

func (g gpuEntry) parse(id int, all idset.Set) (topology.GPU, error) {
	near, err := parseCPUs(g.CPUs, all)
	vendor, isVendor := vendorNamed(g.Vendor)
	parsed := topology.GPU{
		Token: cmp.Or(g.Token, strconv.Itoa(id)), SlurmID: valueOr(g.SlurmID, id), Vendor: vendor, Model: g.Model,
		Type: g.Type, UUID: g.UUID, PCI: g.PCI, Minor: valueOr(g.Minor, gpu.UnknownMinor), Near: near, Links: g.Links,
	}
	switch {
	case !isVendor:
		return parsed, fmt.Errorf("the vendor %.40q is not nvidia, amd or intel", g.Vendor)
	case strings.ContainsFunc(g.Token, func(r rune) bool { return r != '/' && isNotForNames(r) }):
		return parsed, fmt.Errorf("the token %.60q is not one index or UUID", g.Token)
	case parsed.SlurmID < 0 || parsed.SlurmID > idset.MaxID:
		return parsed, fmt.Errorf("slurm_id is %d; give 0 to %d", parsed.SlurmID, idset.MaxID)
	default:
		return parsed, err
	}
}

func checkLinks(id int, entries []gpuEntry) error {
	links := entries[id].Links
	if links != nil && len(links) != len(entries) {
		return fmt.Errorf("links has %d counts; give one for each of the node's %d GPUs", len(links), len(entries))
	}
	for other, count := range links {
		if count < 0 {
			return fmt.Errorf("links[%d] is negative; give 0 for no link, also to the GPU itself", other)
		}
	}
	return nil
}
