package engine

// This file holds the two matchings that bindings rest on, both by augmenting paths.

// everyTaskIsServed reports whether each task could have so many CPUs of its mask to itself,
// which is to say that no group of tasks has fewer CPUs between them than they asked for.
func everyTaskIsServed(tasks []Task, cpusEach int) bool {
	last := 0
	for index := range tasks {
		last = max(last, tasks[index].CPUs.Last())
	}
	claims := claims{owner: make([]*Task, last+1), seenIn: make([]int, last+1)}
	for index := range tasks {
		for range cpusEach {
			claims.search++
			if !claims.claim(&tasks[index]) {
				return false
			}
		}
	}
	return true
}

type claims struct {
	owner  []*Task // by CPU
	seenIn []int   // by CPU, the last search that tried it
	search int
}

func (c *claims) claim(task *Task) bool {
	for cpu := range task.CPUs.All() {
		if c.owner[cpu] == nil {
			c.owner[cpu] = task
			return true
		}
	}
	for cpu := range task.CPUs.All() {
		if c.seenIn[cpu] == c.search || c.owner[cpu] == task {
			continue
		}
		c.seenIn[cpu] = c.search
		if c.claim(c.owner[cpu]) {
			c.owner[cpu] = task
			return true
		}
	}
	return false
}

// distance is how a task's CPUs lie to a GPU.
type distance int

const (
	beside     distance = iota // all of them are near it
	partlyNear                 // some are
	nextDoor                   // in a neighbouring NUMA node; only --cpu-bind=auto tells this and the next from far
	onItsSocket
	far
)

const unmatched = -1

// matchEvenly puts the wanted number of items into bins whose counts differ by at most one, as many
// as possible at the least distance, earlier items first. It returns each item's bin, or unmatched.
func matchEvenly(items, bins, wanted int, distanceOf func(item, bin int) distance) []int {
	m := matching{
		distanceOf: distanceOf, binOf: make([]int, items), accepts: make([]distance, items),
		contents: make([][]int, bins), seen: make([]bool, bins),
	}
	for item := range m.binOf {
		m.binOf[item] = unmatched
	}
	regular, extra := wanted-wanted%bins, wanted%bins
	// An extra item must not take the last one that is even partly near to a bin still short of its due.
	for _, reaches := range [][]distance{{beside, partlyNear}, {nextDoor}, {onItsSocket}, {far}} {
		for _, reach := range reaches {
			regular -= m.fill(regular, wanted/bins, reach)
		}
		for _, reach := range reaches {
			extra -= m.fill(extra, wanted/bins+1, reach)
		}
	}
	return m.binOf
}

type matching struct {
	distanceOf func(item, bin int) distance
	binOf      []int
	accepts    []distance // by item: it is never moved farther than this
	contents   [][]int    // by bin
	seen       []bool     // by bin
	capacity   int
}

// fill matches up to so many more items, and returns how many it did.
func (m *matching) fill(wanted, capacity int, reach distance) (matched int) {
	m.capacity = capacity
	clear(m.seen)
	hopeless := make([]bool, len(m.seen)) // the bins that a failed search saw: full, with no way out
	for item := 0; item < len(m.binOf) && matched < wanted; item++ {
		if m.binOf[item] != unmatched {
			continue
		}
		m.accepts[item] = reach
		if m.assign(item) {
			matched++
			copy(m.seen, hopeless)
		} else {
			copy(hopeless, m.seen)
		}
	}
	return matched
}

func (m *matching) assign(item int) bool {
	for bin := range m.contents {
		if len(m.contents[bin]) < m.capacity && m.distanceOf(item, bin) <= m.accepts[item] {
			m.contents[bin], m.binOf[item] = append(m.contents[bin], item), bin
			return true
		}
	}
	for bin := range m.contents {
		if m.seen[bin] || m.distanceOf(item, bin) > m.accepts[item] {
			continue
		}
		m.seen[bin] = true
		for position, other := range m.contents[bin] {
			if m.assign(other) {
				m.contents[bin][position], m.binOf[item] = item, bin
				return true
			}
		}
	}
	return false
}
