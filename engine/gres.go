package engine

// This file counts a site's own generic resources, such as NICs and FPGAs.

import (
	"slices"
	"strconv"
	"strings"
)

// GRES counts generic resources other than GPUs. Each name stands once, with a count above 0. No method changes its receiver.
type GRES []Amount

// Amount is a count of one kind of resource.
type Amount struct {
	Name  string
	Count int64
}

// ParseGRESCount reads a count such as 2 or 4G, and returns 0 for anything else.
func ParseGRESCount(text string) int64 {
	digits := strings.TrimRight(text, "kmgtpKMGTP")
	count, err := strconv.ParseUint(digits, 10, 32)
	if err != nil {
		return 0
	}
	const most = 1 << 56
	unit := int64(1)
	if digits != text {
		unit <<= 10 * (1 + strings.Index("kmgtp", strings.ToLower(text[len(digits):])))
	}
	return min(int64(count), most/unit) * unit
}

func (g GRES) count(name string) int64 {
	for _, amount := range g {
		if amount.Name == name {
			return amount.Count
		}
	}
	return 0
}

// Without takes other away, down to nothing.
func (g GRES) Without(other GRES) (rest GRES) {
	for _, amount := range g {
		if left := amount.Count - other.count(amount.Name); left > 0 {
			rest = append(rest, Amount{amount.Name, left})
		}
	}
	return rest
}

// Plus adds other.
func (g GRES) Plus(other GRES) (sum GRES) {
	for _, amount := range slices.Concat(g, other) {
		if amount.Count > 0 && sum.count(amount.Name) == 0 {
			sum = append(sum, Amount{amount.Name, g.count(amount.Name) + other.count(amount.Name)})
		}
	}
	return sum
}

// Meets reports whether both have some of one kind.
func (g GRES) Meets(other GRES) bool {
	return slices.ContainsFunc(g, func(amount Amount) bool { return other.count(amount.Name) > 0 })
}

// gresOn is what the step takes on a node. One that names no GRES, not even GPUs, repeats the job's request.
// What the job lacks is left out, since the real srun starts the steps that name some, and refuses those.
func (d *demand) gresOn(node *Node) GRES {
	wanted := d.GRES
	if !d.NamesGRES() {
		wanted = node.ImpliedGRES
	}
	return wanted.Without(wanted.Without(node.GRES))
}

// NamesGRES reports whether the request says which GPUs and other GRES it needs.
func (r *Request) NamesGRES() bool {
	return r.GPUs.None || r.GPUs.Total.Given() || r.GPUs.PerNode.Given() || r.GPUs.PerTask.Given() || len(r.GRES) > 0
}

// leaves reports whether the other steps leave that much of a node's GRES.
func (l load) leaves(node *Node, wanted GRES) bool {
	return len(wanted.Without(node.GRES.Without(l.gres))) == 0
}
