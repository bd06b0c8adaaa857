package hostlist

import "strings"

// Index finds a host in a list by its short or full name, in any case, whichever of them the list has.
type Index struct{ byName, byShortName map[string]int }

const ambiguous = -1

// NewIndex takes a list with no host twice.
func NewIndex(names []string) Index {
	index := Index{map[string]int{}, map[string]int{}}
	for at, name := range names {
		name = strings.ToLower(name)
		index.byName[name] = at
		if _, isTaken := index.byShortName[shortName(name)]; isTaken {
			at = ambiguous
		}
		index.byShortName[shortName(name)] = at
	}
	return index
}

// Find returns a host's place in the list. Two full names must agree, and a short one must fit one host only.
func (index Index) Find(name string) (at int, found bool) {
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	for _, spelling := range []string{name, shortName(name)} {
		if at, found := index.byName[spelling]; found {
			return at, true
		}
	}
	at, found = index.byShortName[name]
	return at, found && at != ambiguous
}

// shortName leaves an IPv4 address whole.
func shortName(name string) string {
	if strings.Trim(name, "0123456789.") == "" {
		return name
	}
	short, _, _ := strings.Cut(name, ".")
	return short
}
