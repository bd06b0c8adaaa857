package protocol

// This file is what a step with several tries tells the ledger. Retry and BadNode are part of the history's format.

// Retry places one try among those of its step.
type Retry struct {
	Try       int `json:"try"`        // from 1
	FirstStep int `json:"first_step"` // the id of the first try
	// LostSeconds run from when the fault of the try before was noticed until this one started.
	LostSeconds float64   `json:"lost_seconds"`
	BadNodes    []BadNode `json:"bad_nodes,omitempty"` // found just before, in or just after this try
}

// BadNode is a node with the evidence against it.
type BadNode struct {
	Node string `json:"node"`
	Why  string `json:"why"`
}

// Verdicts say which nodes the job's later steps should avoid where they can, and which they need not any more.
type Verdicts struct {
	Bad, Cleared []string
}
