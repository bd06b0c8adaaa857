// Reading the cores from sysfs. Sandboxes leave out parts of it, so each part has a plain default.

package allocation

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

const (
	cpuFolder  = "sys/devices/system/cpu/"
	numaFolder = "sys/devices/system/node/"
)

func onlineCPUs(root string) idset.Set { return readList(root + cpuFolder + "online") }

// readCores returns the cores socket by socket, those of a NUMA node and of a cache together.
func readCores(root string, online idset.Set) []topology.Core {
	numaOf := readNUMANodes(root, online)
	var cores []topology.Core
	var caches []idset.Set // the CPUs of each last-level cache, which is read once
	for left := online; !left.Empty(); {
		cpu := left.First()
		folder := root + cpuFolder + "cpu" + strconv.Itoa(cpu) + "/"
		threads := readList(folder + "topology/thread_siblings_list").Intersect(left).Union(idset.Of(cpu))
		socket, _ := strconv.Atoi(readText(folder + "topology/physical_package_id"))
		cache := slices.IndexFunc(caches, func(cpus idset.Set) bool { return cpus.Has(cpu) })
		if cache < 0 {
			if sharers := lastLevelSharers(folder); !sharers.Empty() {
				cache, caches = len(caches), append(caches, sharers)
			}
		}
		cores = append(cores, topology.Core{CPUs: threads, Socket: socket, NUMA: numaOf[cpu], Cache: cache})
		left = left.Without(threads)
	}
	return inHardwareOrder(cores)
}

// readNUMANodes returns each CPU's node. A kernel without NUMA has only node 0.
func readNUMANodes(root string, online idset.Set) []int {
	numaOf := make([]int, online.Last()+1)
	for node := range readList(root + numaFolder + "online").All() {
		for cpu := range readList(root + numaFolder + "node" + strconv.Itoa(node) + "/cpulist").Intersect(online).All() {
			numaOf[cpu] = node
		}
	}
	return numaOf
}

// readMemoryOnly returns the NUMA nodes that have no core.
func readMemoryOnly(root string, cores []topology.Core) idset.Set {
	nodes := readList(root + numaFolder + "online")
	for _, core := range cores {
		nodes = nodes.Without(idset.Of(core.NUMA))
	}
	return nodes
}

func lastLevelSharers(cpuFolder string) (sharers idset.Set) {
	for index, highest := 0, 0; ; index++ {
		folder := cpuFolder + "cache/index" + strconv.Itoa(index) + "/"
		level, err := strconv.Atoi(readText(folder + "level"))
		if err != nil {
			return sharers
		}
		if level > highest {
			sharers, highest = readList(folder+"shared_cpu_list"), level
		}
	}
}

// inHardwareOrder takes cores in the order of their lowest CPUs. It orders sockets, NUMA nodes and
// caches by their lowest CPUs too, as hwloc and thus Slurm do, and counts sockets and caches from 0.
func inHardwareOrder(cores []topology.Core) []topology.Core {
	sockets, domains, caches := ranking{}, ranking{}, ranking{}
	rank := func(core topology.Core) (socket, domain, cache int) {
		return sockets.of(core.Socket, 0), domains.of(core.Socket, core.NUMA), caches.of(core.Socket, core.Cache)
	}
	for _, core := range cores {
		rank(core)
	}
	slices.SortStableFunc(cores, func(a, b topology.Core) int {
		socketA, domainA, cacheA := rank(a)
		socketB, domainB, cacheB := rank(b)
		return cmp.Or(socketA-socketB, domainA-domainB, cacheA-cacheB)
	})
	numbers := ranking{}
	for i, core := range cores {
		cores[i].Socket, cores[i].Cache = sockets.of(core.Socket, 0), numbers.of(core.Socket, core.Cache)
	}
	return cores
}

// ranking numbers the parts of sockets in the order in which it first meets them.
type ranking map[[2]int]int

func (r ranking) of(socket, part int) int {
	key := [2]int{socket, part}
	if _, met := r[key]; !met {
		r[key] = len(r)
	}
	return r[key]
}

func readList(path string) idset.Set {
	ids, _ := idset.Parse(readText(path))
	return ids
}

func readText(path string) string { return strings.TrimSpace(string(readFile(path, 64))) }
