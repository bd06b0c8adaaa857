// Package items reads a farm's lists and tables, puts their items into command lines, and defines the job log's format.
package items

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
)

// Item is one line of a list, or one row of a table.
type Item struct {
	Number int      // from 1: its position, unless a job log knows it by another number
	ID     ID       // set only where the list was asked for identities
	Line   string   // of a row: all its cells with their columns' names. Only the item's own tasks may see it.
	Row    int      // where a row starts in its file
	Named  string   // the part of a row's Line that the command line names
	Values []string // the row's cells for Marks.Columns
	Cells  []string // all of them, if the list was asked to keep them
}

// Text is what messages and logs may say of the item.
func (item Item) Text() string {
	if item.Row > 0 {
		return item.Named
	}
	return item.Line
}

// Label names the item in a message, with control characters escaped.
func (item Item) Label() string {
	const longest = 200
	shown := item.Text()
	quoted := strconv.Quote(shown[:min(len(shown), longest)])
	if len(shown) > longest {
		quoted += "..."
	}
	if item.Row > 0 {
		return fmt.Sprintf("item %d (line %d: %s)", item.Number, item.Row, quoted)
	}
	return fmt.Sprintf("item %d (%s)", item.Number, quoted)
}

// ID identifies an item by its text, wherever it stands in the list. Job logs store it, so it must never change.
type ID uint64

// Hash is the ID of the first item with a text.
func Hash(text string) ID {
	sum := sha256.Sum256([]byte(text))
	return ID(binary.BigEndian.Uint64(sum[:]))
}

// identities tells equal lines apart by counting them, so a line that is listed three times must succeed three times.
type identities map[ID]uint32

func (seen identities) next(line string) ID {
	first := Hash(line)
	seen[first]++
	return first + ID(seen[first]-1)
}
