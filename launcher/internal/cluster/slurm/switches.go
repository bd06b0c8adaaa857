package slurm

// This file finds the order that the network gives a job's nodes.

import (
	"errors"
	"os"
	"slices"
	"strings"

	"glaunch/engine/hostlist"
)

// ordersBySwitch also looks for topology.yaml, whose topologies TopologyPlugin does not name.
func (c Client) ordersBySwitch(release int, config config, partition fields) bool {
	if release < 2605 || config.has("SelectTypeParameters", "cr_no_dist_topo_block") {
		return false
	}
	_, err := os.Stat(c.Env.BesideConf("topology.yaml"))
	return err == nil || partition["Topology"] != "" || !config.has("TopologyPlugin", "flat", "default", "none")
}

// addSwitches numbers the leaf switches or blocks as scontrol lists them, if that changes the order of the job's nodes.
func addSwitches(nodes []NodeAllocation, topology string) (reorders bool, err error) {
	leafOf, leaves := map[string]int{}, 0
	for line := range strings.Lines(topology) {
		record := fields{}.add(line)
		switch {
		case record["BlockName"] != "", record["SwitchName"] != "" && record["Level"] == "0":
			leaves++
			names, _ := hostlist.Expand(record["Nodes"])
			for _, name := range names {
				if leafOf[name] == 0 {
					leafOf[name] = leaves
				}
			}
		case record["SwitchName"] == "" && record["AggregatedBlock"] == "" && len(record) > 0:
			return false, &NeedsSrunError{"the site's topology, which orders the ranks, is neither a tree nor blocks"}
		}
	}
	if slices.ContainsFunc(nodes, func(node NodeAllocation) bool { return leafOf[node.Node] == 0 }) {
		return false, errors.New("scontrol does not show the switch of each of the job's nodes")
	}
	if slices.IsSortedFunc(nodes, func(a, b NodeAllocation) int { return leafOf[a.Node] - leafOf[b.Node] }) {
		return false, nil
	}
	for index := range nodes {
		nodes[index].Switch = leafOf[nodes[index].Node]
	}
	return true, nil
}
