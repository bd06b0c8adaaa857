package mpiexec

// This file reads Open MPI's rank files, with lines such as "rank 3=n2 slot=1:0-2".

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"glaunch/engine"
	"glaunch/engine/idset"
)

type rankLine struct {
	rank        int
	host, slots string
}

func (l *commandLine) readRankFile(path string) error {
	form := regexp.MustCompile(`(?i)^rank\s+(\d{1,9})\s*=\s*(\S+)\s+slots?\s*=\s*([\ds*:;,\s-]+)$`)
	l.rankFile = nil
	err := eachLine(path, func(line string) error {
		parts := form.FindStringSubmatch(line)
		if parts == nil {
			return fmt.Errorf("'%.60s' is not rank N=HOST slot=[SOCKET:]CORES", line)
		}
		rank, _ := strconv.Atoi(parts[1])
		l.rankFile = append(l.rankFile, rankLine{rank, l.nodeName(parts[2]), strings.Join(strings.Fields(parts[3]), "")})
		return nil
	})
	slices.SortFunc(l.rankFile, func(a, b rankLine) int { return a.rank - b.rank })
	for rank := 0; rank < len(l.rankFile) && err == nil; rank++ {
		if given := l.rankFile[rank].rank; given < rank {
			err = fmt.Errorf("%s has rank %d twice", path, given)
		} else if given > rank {
			err = fmt.Errorf("%s has no line for rank %d", path, rank)
		}
	}
	return err
}

func (y *layout) fromRankFile() (locations [][]location, err error) {
	lines := y.rankFile
	for _, p := range y.programs {
		ranks := cmp.Or(p.ranks, len(lines), 1)
		if ranks > len(lines) {
			return nil, fmt.Errorf("the rank file has no line for rank %d", len(y.rankFile))
		}
		own := make([]location, ranks)
		for i, line := range lines[:ranks] {
			if own[i], err = y.locate(line); err != nil {
				return nil, fmt.Errorf("rank %d of the rank file: %w", line.rank, err)
			}
		}
		locations, lines = append(locations, own), lines[ranks:]
	}
	return locations, nil
}

// locate takes +n0 for the job's first node.
func (y *layout) locate(line rankLine) (s location, err error) {
	if _, scanErr := fmt.Sscanf(line.host, "+n%d", &s.node); scanErr != nil || s.node < 0 || s.node >= len(y.nodes) {
		if s.node, err = y.number(line.host); err != nil {
			return s, err
		}
	}
	node := &y.nodes[s.node]
	for slot := range strings.SplitSeq(strings.ToLower(line.slots), ";") {
		cpus, err := y.cpusOf(node, slot)
		if err != nil {
			return s, fmt.Errorf("slot=%.60s on %s: %w", line.slots, node.Name, err)
		}
		s.cpus = s.cpus.Union(cpus)
	}
	return s, nil
}

// cpusOf reads CPUS or SOCKETS:CORES, counted from 0 among what the job has.
func (y *layout) cpusOf(node *engine.Node, slot string) (idset.Set, error) {
	socketList, coreList, hasSockets := strings.Cut(slot, ":")
	if !hasSockets {
		return union(pick(y.mapping.cpuLevel().units(node), slot))
	}
	sockets, err := pick(socketLevel.units(node), strings.TrimPrefix(socketList, "s"))
	var chosen []idset.Set
	for i := 0; i < len(sockets) && err == nil; i++ {
		cores := slices.DeleteFunc(coreLevel.units(node), func(core idset.Set) bool { return !core.Meets(sockets[i]) })
		cores, err = pick(cores, strings.ReplaceAll(coreList, ":", ","))
		chosen = append(chosen, cores...)
	}
	return union(chosen, err)
}

func union(units []idset.Set, err error) (idset.Set, error) {
	var cpus idset.Builder
	for _, unit := range units {
		cpus.AddAll(unit)
	}
	return cpus.Take(), err
}

func pick(units []idset.Set, list string) (picked []idset.Set, err error) {
	if list == "*" {
		return units, nil
	}
	numbers, err := idset.Parse(list)
	if err != nil || numbers.Empty() {
		return nil, fmt.Errorf("'%.60s' is not a list such as 0-2,5", list)
	}
	if numbers.Last() >= len(units) {
		return nil, fmt.Errorf("the job has only numbers 0 to %d there, and not %d", len(units)-1, numbers.Last())
	}
	for number := range numbers.All() {
		picked = append(picked, units[number])
	}
	return picked, nil
}
