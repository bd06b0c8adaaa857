// Package pmi lets the ranks of an MPI program find each other. Each node keeps a
// Local, with the key-value store and barrier of its ranks, and the launcher's Exchange
// joins the nodes. The package owns no transport: Messages go through functions that it is given.
package pmi

// Job is the shape of one step, as its MPI library sees it.
type Job struct {
	// Name must never repeat on a host, because MPI libraries name their shared memory after it.
	Name       string
	Nodes      []string
	NodeOfRank []int32 // index into Nodes
	AppSizes   []int   // ranks of each program, in rank order
	OneHost    bool    // one machine plays all the nodes, as in a rehearsal
}

// Size is the number of ranks.
func (j Job) Size() int { return len(j.NodeOfRank) }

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
func (j Job) RanksByNode() [][]int {
	ranks := make([][]int, len(j.Nodes))
	for rank, node := range j.NodeOfRank {
		ranks[node] = append(ranks[node], rank)
	}
	return ranks
}

func (j Job) rankCounts() []int {
	counts := make([]int, len(j.Nodes))
	for _, node := range j.NodeOfRank {
		counts[node]++
	}
	return counts
}

func (j Job) hasRank(rank int) bool { return rank >= 0 && rank < j.Size() }

func (j Job) hostOf(rank int) string { return j.Nodes[j.NodeOfRank[rank]] }
