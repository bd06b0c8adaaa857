package mpiexec

// This file places every rank by Open MPI's rules, and gives glaunch the result as masks.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/sys/text"
)

// maxRanks is glaunch's limit for a step.
const maxRanks = 1 << 22

// location is where a rank runs.
type location struct {
	node int // index into the job's nodes
	cpus idset.Set
}

// layout is a job's nodes while programs are placed on them.
type layout struct {
	*commandLine
	nodes    []engine.Node
	names    hostlist.Index
	capacity []int
	taken    []int
}

func (l *commandLine) needsTopology() bool { return l.mapping.asOpenMPI || l.rankFile != nil }

func (l *commandLine) mappedStep(nodes []engine.Node) ([]string, error) {
	locations, err := l.locations(nodes)
	if err != nil {
		return nil, err
	}
	var parts []part
	for i, p := range l.programs {
		parts = append(parts, split(p, locations[i])...)
	}
	var components [][]string
	sharing := sharingOf(parts, nodes)
	for _, p := range parts {
		where, err := p.where(nodes)
		if err != nil {
			return nil, err
		}
		components = append(components, l.component(p.program, append(where, sharing...), "mask_cpu:"+p.maskList()))
	}
	return joined(components), nil
}

// locations returns those of each program's ranks.
func (l *commandLine) locations(nodes []engine.Node) ([][]location, error) {
	y := layout{commandLine: l, nodes: nodes, names: indexOf(nodes), capacity: make([]int, len(nodes)), taken: make([]int, len(nodes))}
	if l.rankFile != nil {
		return y.fromRankFile()
	}
	if m := l.mapping; m.width > 0 && m.binding > coreLevel {
		return nil, errors.New("PE=N binds each rank to N cores or hardware threads; leave -bind-to out")
	}
	for i := range nodes {
		if i > 0 && isAlike(&nodes[i-1], &nodes[i]) {
			y.capacity[i] = y.capacity[i-1]
		} else {
			y.capacity[i] = l.mapping.capacity(&nodes[i])
		}
	}
	locations := make([][]location, len(l.programs))
	for i, p := range l.programs {
		var err error
		if locations[i], err = y.chooseNodes(p); err != nil {
			return nil, err
		}
	}
	y.bind(locations)
	return locations, nil
}

func isAlike(a, b *engine.Node) bool { return a.Machine.HasLayoutOf(b.Machine) && a.CPUs.Equal(b.CPUs) }

func (y *layout) number(name string) (int, error) {
	if number, known := y.names.Find(name); known {
		return number, nil
	}
	return 0, fmt.Errorf("the host '%.60s' is not one of the job's nodes", name)
}

func (y *layout) chooseNodes(p *program) ([]location, error) {
	numbers, slots, err := y.slots(p)
	if err != nil {
		return nil, err
	}
	free := 0
	for i, node := range numbers {
		slots[i] = max(slots[i]-y.taken[node], 0)
		free += slots[i]
	}
	ranks := cmp.Or(p.ranks, free, 1)
	switch {
	case ranks > maxRanks:
		return nil, fmt.Errorf("%d ranks are more than the %d that a step can have", ranks, maxRanks)
	case ranks > free && !y.oversubscribe:
		return nil, fmt.Errorf("%s cannot be mapped as asked, since the nodes have room for %d; lower -n or PE, or add -oversubscribe",
			text.Count(ranks, "rank"), free)
	}
	for extra := range ranks - free {
		slots[extra%len(slots)]++
	}
	var locations []location
	for _, i := range deal(slots, ranks, y.mapping.byNode) {
		locations = append(locations, location{node: numbers[i]})
		y.taken[numbers[i]]++
	}
	return locations, nil
}

// slots returns the nodes that a program may use, and how many ranks each may have in all.
func (y *layout) slots(p *program) (numbers, slots []int, err error) {
	hosts := p.hosts
	if len(hosts) == 0 {
		hosts = y.hosts
	}
	if len(hosts) == 0 {
		hosts = y.jobHosts(p.ranks)
	}
	places := map[int]int{}
	for _, h := range hosts {
		node, err := y.number(h.name)
		if err != nil {
			return nil, nil, err
		}
		if y.nodes[node].Name == y.excluded {
			continue
		}
		if _, known := places[node]; !known {
			places[node], numbers, slots = len(numbers), append(numbers, node), append(slots, 0)
		}
		slots[places[node]] += max(h.slots, 1)
	}
	for i, node := range numbers {
		if y.mapping.perUnit > 0 {
			slots[i] = y.capacity[node]
		}
		slots[i] = min(cmp.Or(y.mapping.perNode, slots[i]), y.capacity[node])
	}
	if len(numbers) == 0 {
		return nil, nil, errOnlyLocal()
	}
	return numbers, slots, nil
}

// jobHosts has the slots that the job asked Slurm for, or one for each CPU where those are too few.
func (y *layout) jobHosts(ranks int) []host {
	asked, total := y.env.TasksPerNode(len(y.nodes)), 0
	for i := range asked {
		total += min(asked[i], y.capacity[i]) - y.taken[i]
	}
	if isInTask := y.env.Get("SLURM_STEP_ID") != ""; isInTask || slices.Contains(asked, 0) || total < max(ranks, 1) {
		asked = y.capacity
	}
	hosts := make([]host, len(y.nodes))
	for i := range hosts {
		hosts[i] = host{y.nodes[i].Name, asked[i]}
	}
	return hosts
}

func (y *layout) bind(locations [][]location) {
	total := 0
	for _, count := range y.taken {
		total += count
	}
	m, masks := y.mapping.withDefaults(total), make([][]idset.Set, len(y.nodes))
	for i, count := range y.taken {
		if i > 0 && count == y.taken[i-1] && isAlike(&y.nodes[i-1], &y.nodes[i]) {
			masks[i] = masks[i-1]
		} else if count > 0 {
			masks[i] = m.masks(&y.nodes[i], count)
		}
	}
	for _, ofProgram := range locations {
		for rank := range ofProgram {
			s := &ofProgram[rank]
			s.cpus, masks[s.node] = masks[s.node][0], masks[s.node][1:]
		}
	}
}

// part is ranks that one component of a step can bind: glaunch's list of masks is the same on every node.
type part struct {
	program   *program
	locations []location
	masks     []idset.Set // by local rank
}

func split(p *program, locations []location) []part {
	parts, counts := []part{{program: p}}, map[int]int{}
	for _, s := range locations {
		last := &parts[len(parts)-1]
		if local := counts[s.node]; local < len(last.masks) && !last.masks[local].Equal(s.cpus) {
			parts, counts = append(parts, part{program: p}), map[int]int{}
			last = &parts[len(parts)-1]
		}
		if counts[s.node] == len(last.masks) {
			last.masks = append(last.masks, s.cpus)
		}
		last.locations = append(last.locations, s)
		counts[s.node]++
	}
	return parts
}

func (p part) maskList() string {
	masks := make([]string, len(p.masks))
	for i, mask := range p.masks {
		masks[i] = mask.Hex(1)
	}
	return strings.Join(masks, ",")
}

// where names each rank's node, or just the nodes if ranks fill them one after another.
func (p part) where(nodes []engine.Node) ([]string, error) {
	names, each, inBlocks := make([]string, len(p.locations)), len(p.masks), true
	for rank, s := range p.locations {
		names[rank] = nodes[s.node].Name
		inBlocks = inBlocks && s.node == p.locations[0].node+rank/each
	}
	if len(names) <= maxListedRanks {
		return listed(names), nil
	}
	if !inBlocks {
		return nil, errTooManyListed()
	}
	names = slices.Compact(names)
	return []string{
		fmt.Sprint("--ntasks=", len(p.locations)), fmt.Sprint("--nodes=", len(names)),
		"--nodelist=" + hostlist.Compress(names), fmt.Sprint("--distribution=plane=", each),
	}, nil
}

// sharingOf books the cores that the masks name. Components that share some must be allowed to.
func sharingOf(parts []part, nodes []engine.Node) []string {
	cores, held, ranks := map[int][]idset.Set{}, make([]idset.Set, len(nodes)), make([]int, len(nodes))
	overlaps, overcommits := false, false
	for _, p := range parts {
		own := map[int]idset.Set{}
		for _, s := range p.locations {
			own[s.node] = own[s.node].Union(s.cpus)
			ranks[s.node]++
		}
		for node, cpus := range own {
			if len(parts) > 1 && cores[node] == nil {
				cores[node] = coreLevel.units(&nodes[node])
			}
			overlaps = overlaps || slices.ContainsFunc(cores[node], func(core idset.Set) bool { return core.Meets(cpus) && core.Meets(held[node]) })
			held[node] = held[node].Union(cpus)
			overcommits = overcommits || ranks[node] > nodes[node].CPUs.Len()
		}
	}
	sharing := []string{"--exact"}
	if overlaps {
		sharing = append(sharing, "--overlap")
	}
	if overcommits {
		sharing = append(sharing, "--overcommit")
	}
	return sharing
}
