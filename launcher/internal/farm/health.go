// Telling a sick node from bad items.

package farm

import (
	"slices"
)

const (
	// proofsOfSickness is how many items must fail on a node and then succeed elsewhere, with no success on it meanwhile.
	proofsOfSickness = 3
	mostRemembered   = 4096 // failures on one node that can still be refunded
)

// node is the farm's experience with one node since an item last succeeded there.
type node struct {
	name     string
	running  int
	failed   []*task // once for each attempt
	proofs   int
	sick     bool
	toldLost bool
}

// health holds the nodes that have run an item.
type health struct {
	nodes    map[string]*node
	doubtful []*node // those with enough failures in a row to keep retries away, and the sick ones
}

func (h *health) node(name string) *node {
	found := h.nodes[name]
	if found == nil {
		found = &node{name: name}
		h.nodes[name] = found
	}
	return found
}

// closed is true of a sick node, and of one that is all but proven sick and waits for its running items.
func (n *node) closed() bool { return n.sick || n.proofs >= proofsOfSickness }

func (h *health) noteFailure(t *task, on []*node) {
	for _, n := range on {
		t.failedOn = append(slices.DeleteFunc(t.failedOn, func(other *node) bool { return other == n }), n)
		if len(n.failed) < mostRemembered {
			n.failed = append(n.failed, t)
		}
		if len(n.failed) == proofsOfSickness && !n.sick {
			h.doubtful = append(h.doubtful, n)
		}
	}
}

func (h *health) noteSuccess(t *task, on []*node) {
	for _, n := range on {
		if len(n.failed) >= proofsOfSickness && !n.sick {
			h.doubtful = slices.DeleteFunc(h.doubtful, func(other *node) bool { return other == n })
		}
		n.failed, n.proofs = nil, 0
	}
	for _, n := range t.failedOn {
		if slices.Contains(n.failed, t) {
			n.proofs++
		}
	}
}

// markSickIfProven returns the items whose attempts on it are to be refunded.
func (n *node) markSickIfProven() (refunded []*task) {
	if n.sick || n.proofs < proofsOfSickness || n.running > 0 {
		return nil
	}
	n.sick, refunded, n.failed = true, n.failed, nil
	return refunded
}

// avoided lists the nodes that an item should keep away from, as choices from the best to the least that will do.
func (h *health) avoided(t *task) (choices [][]string) {
	var closed, doubtful []string
	for _, n := range h.doubtful {
		if n.closed() {
			closed = append(closed, n.name)
		} else {
			doubtful = append(doubtful, n.name)
		}
	}
	if len(t.failedOn) > 0 {
		tried := make([]string, len(t.failedOn))
		for index, n := range t.failedOn {
			tried[index] = n.name
		}
		choices = [][]string{slices.Concat(closed, tried, doubtful), slices.Concat(closed, tried), slices.Concat(closed, tried[len(tried)-1:])}
	}
	if len(closed) > 0 {
		choices = append(choices, closed)
	}
	return choices
}

// blamed names the one node that all the failures came from, in a row, while other nodes did their work.
func (h *health) blamed(failures int) string {
	if len(h.nodes) > 1 && len(h.doubtful) == 1 && len(h.doubtful[0].failed) == min(failures, mostRemembered) {
		return h.doubtful[0].name
	}
	return ""
}
