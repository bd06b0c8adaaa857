// What the rows of all farms say of the items.

package study

import (
	"cmp"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/farm/share"
)

// knowledge takes a few bytes for each item, whatever the length of its text.
type knowledge struct {
	records              map[items.ID]record
	numbers, doneNumbers numberSet
	joined               bool
	// An item that failed before this farm joined runs again. A later failure stands, or every farm would try each bad item.
	earlierFailures map[[2]int64]bool // by item and start, since a row is read again once it is collected
	failures        map[items.ID]int  // with their statuses
	offsets         map[string]int64  // how far each file has been read
	damaged         int
}

type record struct {
	number int32
	done   bool
	before bool // it was done when this farm joined
}

func newKnowledge() *knowledge {
	return &knowledge{records: map[items.ID]record{}, earlierFailures: map[[2]int64]bool{}, failures: map[items.ID]int{}, offsets: map[string]int64{}}
}

func (k *knowledge) note(line string) {
	row, ok := items.ParseRow(line)
	if !ok && !isHeading(line) && line[0] != '#' {
		k.damaged++
	}
	if !ok || k.records[row.ID].done {
		return
	}
	done := row.Status == 0
	k.records[row.ID] = record{int32(row.Number), done, done && !k.joined}
	k.numbers.add(row.Number)
	attempt := [2]int64{int64(row.ID), row.Start.UnixMilli()}
	switch {
	case done:
		k.doneNumbers.add(row.Number)
	case row.Failed && !k.joined:
		k.earlierFailures[attempt] = true
	case row.Failed && !k.earlierFailures[attempt]:
		k.failures[row.ID] = row.Status
	}
}

// read takes in a file's new rows, up to an offset.
func (k *knowledge) read(path string, to int64) (err error) {
	if k.offsets[path] < to {
		k.offsets[path], err = eachLine(path, k.offsets[path], to, k.note)
	}
	return err
}

// follow reads what the other farms have written. Of a live farm it reads only what that has published, since NFS
// can show the rest with holes. The log comes last, because a part that has gone meanwhile is in it.
func (s *Study) follow(state *share.State) error {
	k, logSize := s.known, int64(toTheEnd)
	for _, other := range state.Members {
		if other.Name == state.Keeper {
			logSize = other.Size
		}
		if other.Name != s.membership.Name && (other.Name != state.Keeper || other.Size == toTheEnd) {
			if err := k.read(rowsOf(s.log, other.Name), other.Size); err != nil {
				return err
			}
		}
	}
	for _, name := range state.Gone {
		if err := k.read(rowsOf(s.log, name), toTheEnd); err != nil {
			return err
		}
		k.offsets[rowsOf(s.log, name)] = toTheEnd
	}
	if s.membership.First { // nobody else writes the log
		return nil
	}
	return k.read(s.log, logSize)
}

// numberSet is a sparse bit set.
type numberSet struct {
	words   map[int]uint64
	highest int
}

func (n *numberSet) add(number int) {
	if n.words == nil {
		n.words = map[int]uint64{}
	}
	n.words[number/64] |= 1 << (number % 64)
	n.highest = max(n.highest, number)
}

func (n *numberSet) remove(number int) { n.words[number/64] &^= 1 << (number % 64) }

func (n *numberSet) has(number int) bool { return n.words[number/64]&(1<<(number%64)) != 0 }

// numbering gives an item the number that it has had before, or else its position, or else one that no item has or will want.
type numbering struct {
	*knowledge
	lost  map[items.ID]int // the numbers of items that died with their farm, and may have left files under them
	inUse numberSet        // by claims
	total int              // of the list, if known
}

func (k *knowledge) numbering(state *share.State, self string, total int) *numbering {
	n := &numbering{knowledge: k, lost: map[items.ID]int{}, total: total}
	for _, claim := range state.Lost {
		n.lost[items.ID(claim.ID)] = int(claim.Number)
		n.inUse.add(int(claim.Number))
	}
	for _, member := range state.Members {
		if member.Name == self { // whose numbers are known, and may include those just handed back
			continue
		}
		for _, claim := range member.Claims {
			n.inUse.add(int(claim.Number))
		}
	}
	return n
}

func (n *numbering) give(item items.Item) int {
	number := cmp.Or(int(n.records[item.ID].number), n.lost[item.ID])
	if number == 0 && !n.numbers.has(item.Number) && !n.inUse.has(item.Number) {
		number = item.Number
	}
	if number == 0 || n.doneNumbers.has(number) { // logs of version 2 can have a number twice
		number = max(n.total, n.numbers.highest, n.inUse.highest) + 1
	}
	n.inUse.add(number)
	return number
}
