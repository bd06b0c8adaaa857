package streams

import "strconv"

// Ranks whose stream goes through the launcher, besides a single one.
const (
	EveryRank = -1
	NoRank    = -2
)

// Route is a value of -i, -o or -e.
type Route struct {
	Rank int     // whose stream it takes: one rank, EveryRank or NoRank
	File Pattern // nil for the launcher's own stream
}

// ParseRoute reads a value; an empty one is the default. A number stays both a rank and a name until Among.
func ParseRoute(value string) Route {
	switch value {
	case "", "all", "-":
		return Route{Rank: EveryRank}
	case "none":
		return Route{Rank: NoRank}
	}
	if rank, err := strconv.ParseUint(value, 10, 31); err == nil {
		return Route{int(rank), Pattern{{Text: value}}}
	}
	return Route{EveryRank, ParsePattern(value)}
}

// Among settles a number: in a step that has no such rank, it names a file.
func (r Route) Among(tasks int) Route {
	switch {
	case r.Rank >= tasks:
		r.Rank = EveryRank
	case r.Rank >= 0:
		r.File = nil
	}
	return r
}

// Takes tells whether a rank's stream goes this way.
func (r Route) Takes(rank int) bool { return r.Rank == EveryRank || r.Rank == rank }
