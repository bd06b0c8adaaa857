// Package pmi lets the ranks of an MPI program find each other. Each node keeps a
// Local, with the key-value store and barrier of its ranks, and the launcher's Exchange
// joins the nodes. The package owns no transport: Messages go through functions that it is given.
package pmi

// Job is one step, as its MPI library sees it. It does not grow with the number of ranks.
type Job struct {
	// Name must never repeat on a host, because MPI libraries name their shared memory after it.
	Name     string
	Size     int
	AppSizes []int   // ranks of each program, in rank order
	Universe int     // how many ranks the allocation can hold: MPI_UNIVERSE_SIZE
	Parent   *Parent // nil unless the job was spawned
	// Layout is called on a node only if an MPI library asks where the ranks are.
	Layout func() Layout
}

// Layout says which rank runs where.
type Layout struct {
	Nodes      []string
	NodeOfRank []int32 // index into Nodes
}

// Node is one of a job's nodes.
type Node struct {
	Index int // into the Layout's Nodes
	Name  string
	Ranks int
}

// NewJob returns a job whose layout is at hand.
func NewJob(name string, layout Layout, appSizes ...int) Job {
	return Job{Name: name, Size: len(layout.NodeOfRank), Universe: len(layout.NodeOfRank), AppSizes: appSizes, Layout: func() Layout { return layout }}
}

// App is the number of the program that a rank runs: MPI_APPNUM.
func (j Job) App(rank int) int {
	for app, size := range j.AppSizes {
		if rank < size {
			return app
		}
		rank -= size
	}
	return 0
}

// RanksByNode lists each node's ranks in ascending order.
func (l Layout) RanksByNode() [][]int {
	ranks := make([][]int, len(l.Nodes))
	for rank, node := range l.NodeOfRank {
		ranks[node] = append(ranks[node], rank)
	}
	return ranks
}

func (l Layout) rankCounts() []int {
	counts := make([]int, len(l.Nodes))
	for _, node := range l.NodeOfRank {
		counts[node]++
	}
	return counts
}

func (l Layout) hasRank(rank int) bool { return rank >= 0 && rank < len(l.NodeOfRank) }
