// Arranging a node's cells by socket, NUMA node and core.

package picture

import (
	"slices"
	"strconv"

	"glaunch/engine/idset"
)

type socket struct {
	title   string
	cpus    idset.Set
	domains []domain
}

// domain is a NUMA node's part of a socket. One without cores holds the GPUs that belong to no single NUMA node.
type domain struct {
	title string
	cpus  idset.Set
	cores [][]cell // each core's threads
	gpus  []cell
}

func (n nodeDrawing) domains() (all []domain) {
	for _, s := range n.sockets {
		all = append(all, s.domains...)
	}
	return all
}

func arrange(s *nodeState, cells map[int]*cell) (sockets []socket) {
	var all idset.Set
	for _, core := range s.Machine.Cores {
		var threads []cell
		for cpu := range core.CPUs.All() {
			threads = append(threads, *cells[cpu])
		}
		home := socketTitled(&sockets, "socket "+strconv.Itoa(core.Socket))
		part := home.domainTitled("NUMA " + strconv.Itoa(core.NUMA))
		part.cores = append(part.cores, threads)
		part.cpus, home.cpus, all = part.cpus.Union(core.CPUs), home.cpus.Union(core.CPUs), all.Union(core.CPUs)
	}
	for id, gpu := range s.Machine.GPUs {
		near := gpu.Near.Intersect(all)
		if near.Empty() {
			near = all
		}
		part := domainAround(&sockets, near)
		part.gpus = append(part.gpus, gpuCell(s, id))
	}
	return sockets
}

// domainAround finds the smallest part of the drawing that has all the given CPUs.
func domainAround(sockets *[]socket, cpus idset.Set) *domain {
	index := slices.IndexFunc(*sockets, func(s socket) bool { return s.cpus.Contains(cpus) })
	if index < 0 {
		return socketTitled(sockets, "any socket").domainTitled("")
	}
	home := &(*sockets)[index]
	if part := slices.IndexFunc(home.domains, func(d domain) bool { return d.cpus.Contains(cpus) }); part >= 0 {
		return &home.domains[part]
	}
	return home.domainTitled("socket")
}

func socketTitled(sockets *[]socket, title string) *socket {
	return findOrAdd(sockets, socket{title: title}, func(s socket) bool { return s.title == title })
}

func (s *socket) domainTitled(title string) *domain {
	return findOrAdd(&s.domains, domain{title: title}, func(d domain) bool { return d.title == title })
}

func findOrAdd[T any](list *[]T, fresh T, matches func(T) bool) *T {
	index := slices.IndexFunc(*list, matches)
	if index < 0 {
		index, *list = len(*list), append(*list, fresh)
	}
	return &(*list)[index]
}

// threadRows turns cores into rows: all first threads, then all second ones. A core without that thread leaves nil.
func threadRows(cores [][]cell) (rows [][]*cell) {
	for column, core := range cores {
		for thread := range core {
			if thread == len(rows) {
				rows = append(rows, make([]*cell, len(cores)))
			}
			rows[thread][column] = &core[thread]
		}
	}
	return rows
}

// extent returns the most cores in a domain and the longest label on a thread.
func (n nodeDrawing) extent() (cores, label int) {
	for _, part := range n.domains() {
		cores = max(cores, len(part.cores))
		for _, thread := range slices.Concat(part.cores...) {
			label = max(label, len(thread.label))
		}
	}
	return cores, label
}
