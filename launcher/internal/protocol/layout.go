package protocol

// This file says which rank runs where, in a few bytes if there is a rule to it.

import (
	"glaunch/engine"
	"glaunch/engine/hostlist"
)

// Layout is the shape of a whole step.
type Layout struct {
	Tasks    int
	Parts    int    // how many nodes
	Nodes    string // a host list
	Deals    []Deal
	Programs []int // the tasks of each
}

// Deal gives the next ranks to Nodes consecutive nodes, Each at a time, and goes round Rounds times.
// 64 ranks on each of 100 nodes are {0, 100, 64, 1} in blocks, and {0, 100, 1, 64} in turn.
type Deal struct{ FirstNode, Nodes, Each, Rounds int }

// LayoutOf describes a plan.
func LayoutOf(plan *engine.Plan) Layout {
	layout := Layout{Tasks: plan.Tasks, Parts: len(plan.Nodes)}
	names, nodeOfRank := make([]string, len(plan.Nodes)), make([]int32, plan.Tasks)
	for index := range plan.Nodes {
		names[index] = plan.Nodes[index].Node
		for _, task := range plan.Nodes[index].Tasks {
			nodeOfRank[task.Rank] = int32(index)
		}
	}
	for _, component := range plan.Components {
		layout.Programs = append(layout.Programs, component.Tasks)
	}
	layout.Nodes, layout.Deals = hostlist.Compress(names), dealsOf(nodeOfRank)
	return layout
}

func dealsOf(nodeOfRank []int32) (deals []Deal) {
	for len(nodeOfRank) > 0 {
		next := Deal{FirstNode: int(nodeOfRank[0]), Each: runOf(nodeOfRank), Rounds: 1}
		for len(nodeOfRank) > 0 && int(nodeOfRank[0]) == next.FirstNode+next.Nodes && runOf(nodeOfRank) == next.Each {
			next.Nodes, nodeOfRank = next.Nodes+1, nodeOfRank[next.Each:]
		}
		if last := len(deals) - 1; last >= 0 && next == (Deal{deals[last].FirstNode, deals[last].Nodes, deals[last].Each, 1}) {
			deals[last].Rounds++
		} else {
			deals = append(deals, next)
		}
	}
	return deals
}

func runOf(nodeOfRank []int32) (length int) {
	for length < len(nodeOfRank) && nodeOfRank[length] == nodeOfRank[0] {
		length++
	}
	return length
}

// NodeOfRank spells the deals out, at a cost that grows with the ranks.
func (l Layout) NodeOfRank() []int32 {
	nodes := make([]int32, 0, l.Tasks)
	for _, deal := range l.Deals {
		for turn := range deal.Rounds * deal.Nodes * deal.Each {
			nodes = append(nodes, int32(deal.FirstNode+turn/deal.Each%deal.Nodes))
		}
	}
	return nodes
}
