// Keeping a shared output file to the results that the log vouches for.
//
// An item's output goes into the file before its row goes into the log, and a kill or the job's signal can come between.
// So a farm first notes in a journal where the output will lie. Whoever collects after it takes out what has no row.

package study

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"strings"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/sys/streams"
)

const (
	journalSuffix = ".journal" // its first line names the output file
	extentFormat  = "%x %d %d %x %x\n"
	headLength    = 32
)

// extent is one item's output in the file.
type extent struct {
	id       items.ID
	from, to int64
	sum      uint32
	head     []byte // by which one that was cut short is known
}

// AddResult appends the output of an item that has succeeded to the farm's shared file. The first stream is not empty.
func (s *Study) AddResult(path string, id items.ID, output ...*streams.Spool) error {
	sum, size := crc32.NewIEEE(), int64(0)
	for _, held := range output {
		length, err := io.Copy(sum, held.Reader())
		if err := cmp.Or(err, held.Err); err != nil {
			return err
		}
		size += length
	}
	file, from, err := appendTo(path)
	if err != nil {
		return err
	}
	head := output[0].Head()
	err = s.config.fault(s.note(path, extent{id, from, from + size, sum.Sum32(), head[:min(len(head), headLength)]}))
	for _, held := range output {
		if err == nil {
			err = held.CopyTo(file)
		}
	}
	if err != nil && s.config.Resume { // without it, other shards may be appending
		_ = os.Truncate(path, from) // other items' output may yet follow
	}
	return cmp.Or(err, file.Close()) // which NFS takes as the moment to store what the item's row will vouch for
}

// appendTo also returns the file's size, which NFS knows only once it is open.
func appendTo(path string) (*streams.File, int64, error) {
	file, err := streams.Create(streams.Target{Path: path, Append: true})
	if err != nil {
		return nil, 0, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

func (s *Study) note(path string, e extent) (err error) {
	if s.journal == nil {
		s.journal, err = s.createFileFor(Resolve(path), journalSuffix)
		if err != nil {
			return err
		}
	}
	s.mutex.Lock()
	s.unlogged[e.id] = true
	s.mutex.Unlock()
	_, err = fmt.Fprintf(s.journal, extentFormat, e.id, e.from, e.to, e.sum, e.head)
	return cmp.Or(err, flush(s.journal))
}

// closeJournal keeps it only if some output has no row.
func (s *Study) closeJournal() error {
	if s.journal == nil {
		return nil
	}
	if len(s.unlogged) > 0 {
		return s.journal.Close()
	}
	return errors.Join(s.journal.Close(), os.Remove(s.journal.Name()))
}

// collectJournal must come before any rows are collected, since another farm may have done the same items meanwhile.
func (s *Study) collectJournal(member, path string) error {
	journal, err := openFileFor(path)
	if journal == nil {
		return err
	}
	defer journal.Close()
	rows := rowsOf(s.log, member)
	if _, err := os.Stat(rows); err != nil {
		rows = s.log
	}
	extents, err := unloggedExtents(path, rows)
	if err == nil && len(extents) > 0 {
		err = takeOut(journal.whole, extents, strings.TrimSuffix(path, journalSuffix))
	}
	if err != nil {
		return fmt.Errorf("%q has output of items that will run again: %s", journal.whole, err.Error())
	}
	return os.Remove(path)
}

func unloggedExtents(journal, rows string) (extents []extent, err error) {
	done := map[items.ID]bool{}
	_, rowsErr := eachLine(rows, 0, toTheEnd, func(line string) {
		if row, ok := items.ParseRow(line); ok && row.Status == 0 {
			done[row.ID] = true
		}
	})
	_, err = eachLine(journal, 0, toTheEnd, func(line string) {
		var e extent
		_, err := fmt.Sscanf(line+"\n", extentFormat, &e.id, &e.from, &e.to, &e.sum, &e.head)
		if err != nil { // the first line
			return
		}
		if last := len(extents) - 1; last >= 0 && extents[last].to > e.from { // that write failed, and was taken back
			extents = extents[:last]
		}
		if !done[e.id] {
			extents = append(extents, e)
		}
	})
	return extents, errors.Join(rowsErr, err)
}

// takeOut removes those of the extents that still hold what was written, since the file is the user's to change.
// What follows them waits in a part that has been begun, so a kill at any moment loses nothing.
func takeOut(path string, extents []extent, partName string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	extents = slices.DeleteFunc(extents, func(e extent) bool { return !e.isIn(file, size) })
	if err != nil || len(extents) == 0 {
		return err
	}
	kept := []io.Reader{strings.NewReader(firstLine(path))}
	for index, e := range extents {
		next := size
		if index+1 < len(extents) {
			next = extents[index+1].from
		}
		kept = append(kept, io.NewSectionReader(file, e.to, max(next-e.to, 0)))
	}
	part, err := os.OpenFile(begunAt(partName, extents[0].from), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(part, io.MultiReader(kept...))
	err = errors.Join(err, part.Sync(), part.Close())
	now, seekErr := file.Seek(0, io.SeekEnd)
	if err := cmp.Or(err, seekErr); err != nil || now != size { // somebody else is writing it
		return errors.Join(err, os.Remove(part.Name()))
	}
	return file.Truncate(extents[0].from)
}

func (e extent) isIn(file *os.File, size int64) bool {
	if e.from >= size {
		return false
	}
	if e.to > size {
		head := make([]byte, min(size-e.from, int64(len(e.head))))
		_, err := file.ReadAt(head, e.from)
		return err == nil && bytes.HasPrefix(e.head, head)
	}
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, io.NewSectionReader(file, e.from, e.to-e.from))
	return err == nil && sum.Sum32() == e.sum
}
