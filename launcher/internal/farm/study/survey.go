// Looking at a study from outside, without joining it.

package study

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/farm/share"
	"glaunch/launcher/internal/options"
)

// EachRow passes on the rows that a farm would resume from, of running farms too. A row may come twice.
func EachRow(c Config, take func(items.Row)) error {
	if !c.Resume || IsDevice(c.JobLog) {
		return nil
	}
	logs, err := c.sources(Resolve(c.JobLog))
	for _, log := range logs {
		if err == nil {
			err = log.eachRowOfAll(take)
		}
	}
	return c.fault(err)
}

func (l logFile) eachRowOfAll(take func(items.Row)) error {
	parse := func(line string) {
		if row, ok := items.ParseRow(line); ok {
			take(row)
		}
	}
	entries, err := os.ReadDir(folderOf(l.path))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), rowsSuffix) {
			continue
		}
		if _, err := eachLine(filepath.Join(folderOf(l.path), entry.Name()), 0, toTheEnd, parse); err != nil {
			return err
		}
	}
	return l.eachRow(parse) // last, because a part that has gone meanwhile is in it
}

// Snapshot is what a log says of its study.
type Snapshot struct {
	Title
	Farms   int
	ListErr error // why the list cannot be read, so that only the logged items are known

	list    *items.List
	last    map[items.ID]*items.Row // each item's success, or else its latest attempt
	running map[items.ID]int        // the items that farms have taken, with their numbers
}

// Look reads a log, with what running farms have yet to add to it.
func Look(path string) (*Snapshot, error) {
	snapshot, err := look(path)
	return snapshot, (&Config{Farm: options.Farm{JobLog: path}}).fault(err)
}

func look(path string) (*Snapshot, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a file")
	}
	log, err := readLog(Resolve(path))
	if err != nil {
		return nil, err
	}
	members, err := share.Living(folderOf(log.path), DefaultTiming())
	if err != nil {
		return nil, err
	}
	s := &Snapshot{Title: log.Title, Farms: len(members), last: map[items.ID]*items.Row{}, running: map[items.ID]int{}}
	for _, member := range members {
		for _, claim := range member.Claims {
			s.running[items.ID(claim.ID)] = int(claim.Number)
		}
	}
	s.ListErr = s.openList()
	return s, log.eachRowOfAll(func(row items.Row) {
		last, known := s.last[row.ID]
		if !known || last.Status != 0 && (row.Status == 0 || !row.Start.Before(last.Start)) {
			s.last[row.ID] = &row
		}
		if row.Status == 0 {
			delete(s.running, row.ID)
		}
	})
}

func (s *Snapshot) openList() error {
	if s.List == "" {
		return errors.New("the log names no file as its list")
	}
	if IsDevice(s.List) {
		return fmt.Errorf("%q is not a file", s.List)
	}
	list, err := items.OpenList(options.Farm{List: s.List, Table: s.Table, Literal: s.Literal}, &items.Marks{Table: s.Table, Columns: s.Marks}, nil)
	if err != nil {
		return err
	}
	for _, err := range list.All() {
		if err != nil {
			list.Close()
			return err
		}
	}
	list.KeepCells()
	s.list = list
	return nil
}

// Close frees the copy of the list.
func (s *Snapshot) Close() {
	if s.list != nil {
		s.list.Close()
	}
}

// Columns names the entries' Cells. It is nil if they have none.
func (s *Snapshot) Columns() []string {
	if s.list == nil {
		return nil
	}
	return s.list.Header()
}

// State is where an item stands.
type State string

// The states.
const (
	Done    State = "done"
	Running State = "running" // a farm has taken it
	Failed  State = "failed"
	Left    State = "left"
)

// Entry is an item with what has become of it.
type Entry struct {
	items.Item // its Number is 0 until it has been given one
	State      State
	Last       *items.Row // nil if no attempt has ended
}

// Entries yields the list's items in its order, or without the list the logged ones by number.
func (s *Snapshot) Entries() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for item := range s.items() {
			entry := Entry{Item: item, State: Left, Last: s.last[item.ID]}
			entry.Number = s.running[item.ID]
			switch {
			case entry.Number > 0:
				entry.State = Running
			case entry.Last != nil && entry.Last.Status == 0:
				entry.State = Done
			case entry.Last != nil && entry.Last.Failed:
				entry.State = Failed
			}
			if entry.Last != nil {
				entry.Number = entry.Last.Number
			}
			if !yield(entry) {
				return
			}
		}
	}
}

func (s *Snapshot) items() iter.Seq[items.Item] {
	if s.list != nil {
		return func(yield func(items.Item) bool) {
			s.list.Identified()(func(item items.Item, err error) bool { return err == nil && yield(item) }) // openList has found none
		}
	}
	var known []items.Item
	for _, row := range s.last {
		known = append(known, row.Item)
	}
	for id, number := range s.running {
		if s.last[id] == nil {
			known = append(known, items.Item{Number: number, ID: id})
		}
	}
	slices.SortFunc(known, func(a, b items.Item) int { return a.Number - b.Number })
	return slices.Values(known)
}
