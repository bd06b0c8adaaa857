package pmi

// Outline is what one node needs of its Job to offer PMI and to serve it. It does not grow with the job.
type Outline struct {
	Name     string
	Size     int
	AppSizes []int
	Node     int    // index into the Job's Nodes
	Host     string // that node's name
	Ranks    int    // how many are on it
	// Played says that one machine plays this node and the job's others, as in a rehearsal.
	Played bool
	// Whole is called only if an MPI library asks where the ranks are.
	Whole func() Job
}

// Outline returns the job as one of its nodes sees it.
func (j Job) Outline(node int) Outline {
	return Outline{
		Name: j.Name, Size: j.Size(), AppSizes: j.AppSizes, Node: node, Host: j.Nodes[node], Ranks: j.rankCounts()[node],
		Played: j.OneHost && len(j.Nodes) > 1, Whole: func() Job { return j },
	}
}

// App is the number of the program that a rank runs: MPI_APPNUM.
func (o Outline) App(rank int) int { return Job{AppSizes: o.AppSizes}.App(rank) }
