package history

// This file reads a history of any length: it holds only each record's place, and reads the record again when it is wanted.

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"slices"
	"time"

	"glaunch/launcher/internal/protocol"
)

// maxLine is far above any line that Append writes.
const maxLine = 16 << 20

// Files are the open parts of one history, oldest first.
type Files []*os.File

// Close closes them all.
func (f Files) Close() {
	for _, file := range f {
		_ = file.Close() // they were only read
	}
}

// Reader reads them one after another.
func (f Files) Reader() io.Reader {
	var parts []io.Reader
	for _, file := range f {
		parts = append(parts, file)
	}
	return io.MultiReader(parts...)
}

// Page returns up to size bytes, from an offset in all the files together.
func (f Files) Page(offset, size int64) ([]byte, error) {
	for _, file := range f {
		end, err := file.Seek(0, io.SeekEnd)
		if err == nil {
			_, err = file.Seek(min(offset, end), io.SeekStart)
		}
		if err != nil {
			return nil, err
		}
		offset -= min(offset, end)
	}
	return io.ReadAll(io.LimitReader(f.Reader(), size))
}

// IndexFile reads a file of the user's, which may be a pipe.
func IndexFile(path string, wanted func(*Record) bool) (*Log, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, errors.Unwrap(err))
	}
	if _, err := file.Seek(0, io.SeekCurrent); err == nil {
		return Index(Files{file}, wanted)
	}
	defer func() { _ = file.Close() }()
	files, err := Spool(func(to *os.File) error {
		_, err := io.Copy(to, file)
		return err
	})
	if err != nil {
		return nil, unreadable(path, err)
	}
	return Index(files, wanted)
}

// Spool returns what fill writes, in a file without a name.
func Spool(fill func(*os.File) error) (Files, error) {
	file, err := os.CreateTemp("", "glaunch-history-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder with room", err)
	}
	err = errors.Join(os.Remove(file.Name()), fill(file))
	_, rewindErr := file.Seek(0, io.SeekStart)
	if err != nil || rewindErr != nil {
		return nil, errors.Join(err, rewindErr, file.Close())
	}
	return Files{file}, nil
}

func unreadable(path string, cause error) error {
	return fmt.Errorf("cannot read the history in %q: %w", path, cause)
}

// Log is an index of records. It leaves out those that a crash or a full disk cut short.
type Log struct {
	files   Files
	entries []entry
	jobs    map[string]int32 // numbered in order of appearance
	err     error
}

type entry struct {
	offset          int64
	queued          int64 // in Unix microseconds; tells a step from one with its id in another run of the job
	step, job, size int32
	file            int16
	running         bool
}

// Index reads the files from where they stand, and notes the records that wanted accepts. The Log closes the files.
func Index(files Files, wanted func(*Record) bool) (*Log, error) {
	l := &Log{files: files, jobs: map[string]int32{}}
	for index, file := range files {
		if err := l.scan(index, wanted); err != nil {
			files.Close()
			return nil, unreadable(file.Name(), err)
		}
	}
	return l, nil
}

// Close returns the first failure to read a record again.
func (l *Log) Close() error {
	l.files.Close()
	return l.err
}

func (l *Log) scan(file int, wanted func(*Record) bool) error {
	offset, err := l.files[file].Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	pieces := bufio.NewScanner(io.NewSectionReader(l.files[file], offset, math.MaxInt64-offset))
	pieces.Buffer(make([]byte, 64<<10), maxLine)
	pieces.Split(splitRecords)
	for line := 1; pieces.Scan(); {
		piece := pieces.Bytes()
		record, err := parse(piece)
		if err != nil {
			return fmt.Errorf("line %d %w", line, err)
		}
		if record != nil && wanted(record) {
			l.add(record, entry{offset: offset, size: int32(len(piece)), file: int16(file)})
		}
		offset, line = offset+int64(len(piece)), line+bytes.Count(piece, []byte("\n"))
	}
	return pieces.Err()
}

// splitRecords also cuts before a record's opening, since a torn record lacks its newline and shares a line with the next.
func splitRecords(data []byte, atEOF bool) (advance int, piece []byte, err error) {
	end := bytes.IndexByte(data, '\n') + 1
	if end == 0 && (!atEOF || len(data) == 0) {
		return 0, nil, nil
	}
	end = cmp.Or(end, len(data))
	if next := bytes.Index(data[1:end], []byte(opening)); next >= 0 {
		end = next + 1
	}
	return end, data[:end], nil
}

// parse returns nil for blank text, and for a record's beginning alone.
func parse(text []byte) (*Record, error) {
	text = bytes.Trim(text, " \t\r\n\x00\ufeff")
	var record Record
	err := json.Unmarshal(text, &record)
	switch {
	case err != nil && isTorn(text):
		return nil, nil
	case record.Version == 0 && (err == nil || !bytes.HasPrefix(text, []byte(opening))):
		err = fmt.Errorf("is not a step's record; name a file that glaunch wrote through %s, in UTF-8", protocol.HistoryVariable)
	case record.Version != 0 && record.Version != Version:
		err = fmt.Errorf("has format %d, but this version reads format %d; use the glaunchctl of the same version as the glaunch that wrote it", record.Version, Version)
	case err != nil:
		err = fmt.Errorf("is damaged (%w); remove it", err)
	}
	return &record, err
}

func isTorn(text []byte) bool {
	if !bytes.HasPrefix(text, []byte(opening)) {
		return bytes.HasPrefix([]byte(opening), text)
	}
	return errors.Is(json.NewDecoder(bytes.NewReader(text)).Decode(&struct{}{}), io.ErrUnexpectedEOF)
}

func (l *Log) add(record *Record, e entry) {
	if _, known := l.jobs[record.Job]; !known {
		l.jobs[record.Job] = int32(len(l.jobs))
	}
	e.job, e.step, e.running = l.jobs[record.Job], int32(record.Step), record.Running
	e.queued = record.Started.UnixMicro() - int64(record.WaitSeconds*1e6)
	l.entries = append(l.entries, e)
}

// isSameStep allows for the rounding of the wait.
func (e entry) isSameStep(other entry) bool {
	return e.job == other.job && e.step == other.step && max(e.queued-other.queued, other.queued-e.queued) < time.Millisecond.Microseconds()
}

// DropEarlierRuns is for the records of one job. A job that was requeued shows it by using a step's id again.
func (l *Log) DropEarlierRuns() {
	latest, first := map[int32]int32{}, 0
	for index, e := range l.entries {
		at, seen := latest[e.step]
		if seen && int(at) >= first && (!l.entries[at].running || !l.entries[at].isSameStep(e)) {
			first = index
		}
		latest[e.step] = int32(index)
	}
	l.entries = l.entries[first:]
}

func comparePlaces(a, b entry) int {
	return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.offset, b.offset))
}

// AsWritten gives one record for each step, in the order of the files.
func (l *Log) AsWritten() iter.Seq[*Record] { return l.sorted(comparePlaces) }

// ByJob is AsWritten with each job's steps together.
func (l *Log) ByJob() iter.Seq[*Record] {
	return l.sorted(func(a, b entry) int { return cmp.Or(cmp.Compare(a.job, b.job), comparePlaces(a, b)) })
}

// ByStep is in the order of the ids.
func (l *Log) ByStep() iter.Seq[*Record] { return l.sorted(compareSteps) }

func compareSteps(a, b entry) int {
	return cmp.Or(cmp.Compare(a.job, b.job), cmp.Compare(a.step, b.step), cmp.Compare(a.queued, b.queued))
}

func (l *Log) sorted(compare func(a, b entry) int) iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		l.keepLastRecords()
		slices.SortFunc(l.entries, compare)
		for _, e := range l.entries {
			record, err := l.read(e)
			if err != nil {
				l.err = cmp.Or(l.err, unreadable(l.files[e.file].Name(), err))
				return
			}
			if !yield(record) {
				return
			}
		}
	}
}

// keepLastRecords leaves each step the record of its end, or else its latest.
func (l *Log) keepLastRecords() {
	slices.SortFunc(l.entries, compareSteps)
	kept := l.entries[:0]
	for _, e := range l.entries {
		last := len(kept) - 1
		switch {
		case last < 0 || !e.isSameStep(kept[last]):
			kept = append(kept, e)
		case kept[last].running && (!e.running || comparePlaces(kept[last], e) < 0):
			kept[last] = e
		}
	}
	l.entries = kept
}

func (l *Log) read(e entry) (*Record, error) {
	text := make([]byte, e.size)
	_, err := l.files[e.file].ReadAt(text, e.offset)
	record, _ := parse(text)
	if err != nil || record == nil || int32(record.Step) != e.step {
		return nil, errors.New("it changed while it was read")
	}
	return record, nil
}
