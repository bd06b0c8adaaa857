package protocol

// Failure is a failed step's first cause. It is part of the history's format.
type Failure struct {
	// Rank is a worker's own RANK if it has one. It and Task are nil unless one rank is named.
	Rank  *int     `json:"rank"`
	Task  *int     `json:"task"`
	Node  string   `json:"node"` // empty unless all that failed first share one
	Cause string   `json:"cause"`
	Lines []string `json:"lines"` // the rank's last error
}

// NodeToBlame is empty unless the failure sets one of a step's nodes apart. f may be nil.
func (f *Failure) NodeToBlame(nodes int) string {
	if f == nil || nodes == 1 && f.Rank == nil {
		return ""
	}
	return f.Node
}
