package engine

// This file finds the nodes that a request allows: -w, -x, -r, -C and --het-group.

import (
	"fmt"
	"slices"
)

func (d *demand) findCandidates(component int, closed []bool) error {
	groups, err := d.groups(component)
	if err != nil {
		return err
	}
	excluded, skip := d.excludedNodes(), 0
	if d.Relative != nil {
		skip = *d.Relative
	}
	d.candidates = make([]int, 0, len(d.job.Nodes))
	for index := range d.job.Nodes {
		node := &d.job.Nodes[index]
		if groups != nil && !slices.Contains(groups, node.HetGroup) {
			continue
		}
		skip--
		if skip < 0 && !isMarked(excluded, index) && !isMarked(closed, index) && d.hasFeature(node) {
			d.candidates = append(d.candidates, index)
		}
	}
	if err := d.findNamedNodes(); err != nil {
		return err
	}
	if len(d.candidates) == 0 {
		return fmt.Errorf("no node of %s is left%s; its nodes are %s", d.job.Name, d.filters(), d.jobNodeList())
	}
	return nil
}

func isMarked(marks []bool, index int) bool { return marks != nil && marks[index] }

// hasFeature trusts a node whose features are unknown: the job's own constraint chose it.
func (d *demand) hasFeature(node *Node) bool {
	return d.Feature == "" || node.Features == nil || slices.Contains(node.Features, d.Feature)
}

func (a *Allocation) isHeterogeneous() bool {
	return slices.ContainsFunc(a.Nodes, func(node Node) bool { return node.HetGroup != 0 })
}

// groups are the parts of a heterogeneous job that the component runs in; nil stands for the whole job.
// In an ordinary job, --het-group only labels the components.
func (d *demand) groups(component int) ([]int, error) {
	groups := d.HetGroups
	if (len(groups) == 0 || d.components > 1) && !d.job.isHeterogeneous() {
		return nil, nil
	}
	if len(groups) == 0 {
		groups = []int{component}
	}
	for _, group := range groups {
		if !slices.ContainsFunc(d.job.Nodes, func(node Node) bool { return node.HetGroup == group }) {
			return nil, fmt.Errorf("%s has no heterogeneous group %d; name one that it has with --het-group", d.job.Name, group)
		}
	}
	return groups, nil
}

func (d *demand) excludedNodes() []bool {
	if len(d.Excluded) == 0 {
		return nil
	}
	excluded, names := make([]bool, len(d.job.Nodes)), newDirectory(d.job, len(d.Excluded))
	for _, host := range d.Excluded {
		if index := names.find(host); index >= 0 {
			excluded[index] = true
		}
	}
	return excluded
}

func (d *demand) findNamedNodes() error {
	if len(d.Hosts) == 0 {
		return nil
	}
	d.mentions = make([]int, len(d.job.Nodes))
	names := newDirectory(d.job, len(d.Hosts))
	for _, host := range d.Hosts {
		index := names.find(host)
		if index < 0 {
			return fmt.Errorf("node %.64q is not in %s; choose from %s", host, d.job.Name, d.jobNodeList())
		}
		d.mentions[index]++
		if d.mentions[index] > 1 {
			continue
		}
		if _, allowed := slices.BinarySearch(d.candidates, index); !allowed {
			return fmt.Errorf("node %s is asked for, but is not among those left%s; drop one of the two", host, d.filters())
		}
		d.named++
	}
	return nil
}

func (d *demand) isNamed(node int) bool { return d.mentions != nil && d.mentions[node] > 0 }

// A directory finds nodes by name.
type directory struct {
	nodes  []Node
	byName map[string]int // nil while a search costs less than making it
}

func newDirectory(job *Allocation, lookups int) directory {
	const worthAMap = 16
	names := directory{nodes: job.Nodes}
	if min(lookups, len(job.Nodes)) >= worthAMap {
		names.byName = make(map[string]int, len(job.Nodes))
		for index := range job.Nodes {
			names.byName[job.Nodes[index].Name] = index
		}
	}
	return names
}

// find returns a node's position, or -1.
func (d directory) find(name string) int {
	if d.byName != nil {
		if index, known := d.byName[name]; known {
			return index
		}
		return -1
	}
	for index := range d.nodes {
		if d.nodes[index].Name == name {
			return index
		}
	}
	return -1
}
