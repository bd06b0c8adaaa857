// An attempt as a row of the job log.

package items

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"glaunch/engine/hostlist"
)

// LogColumns is the job log's second line. Version 1 has the first six columns, and version 2 the first ten.
const LogColumns = "item\ttry\tstart\tseconds\tstatus\tline\tnode\tstep\treason\tpeak_kb\tid\toutcome\toutput"

const (
	logWidth    = 13
	startLayout = "2006-01-02T15:04:05.000Z"
)

// Row is one attempt that has ended.
type Row struct {
	Item             // when read from a log, only its Number and ID, and its Text as Line
	Try          int // from 1
	Start        time.Time
	Took         time.Duration
	Status       int
	Nodes        []string // when read from a log, one host list
	StepID       int
	Reason       string
	PeakMemoryKB int64
	Failed       bool   // for good: the farm will not try the item again
	Output       string // the item's own file
}

// Outcome is what the attempt means for its item.
func (r *Row) Outcome() string {
	switch {
	case r.Status == 0:
		return "done"
	case r.Failed:
		return "failed"
	}
	return "again"
}

// AppendTo adds the row as a line.
func (r *Row) AppendTo(row []byte) []byte {
	row = append(strconv.AppendInt(row, int64(r.Number), 10), '\t')
	row = append(strconv.AppendInt(row, int64(r.Try), 10), '\t')
	row = append(r.Start.UTC().AppendFormat(row, startLayout), '\t')
	row = append(strconv.AppendFloat(row, r.Took.Seconds(), 'f', 3, 64), '\t')
	row = append(strconv.AppendInt(row, int64(r.Status), 10), '\t')
	row = append(strconv.AppendQuote(row, r.Text()), '\t')
	row = append(append(row, cmp.Or(hostlist.Compress(r.Nodes), "-")...), '\t')
	row = append(strconv.AppendInt(row, int64(r.StepID), 10), '\t')
	row = append(append(row, r.Reason...), '\t')
	row = append(append(row, cmp.Or(r.Peak(), "-")...), '\t')
	return r.appendIdentity(row)
}

func (r *Row) appendIdentity(row []byte) []byte {
	row = append(strconv.AppendUint(row, uint64(r.ID), 16), '\t')
	row = append(append(row, r.Outcome()...), '\t')
	return append(strconv.AppendQuote(row, r.Output), '\n')
}

// ParseRow reads a row. That ends in a quoted cell, so no part of a row can pass for the whole.
// A figure that --resume does not need reads as 0 if it is unknown.
func ParseRow(line string) (row Row, ok bool) {
	cells := strings.Split(line, "\t")
	if len(cells) != logWidth {
		return Row{}, false
	}
	row, ok = parseFirstCells(cells)
	id, idErr := strconv.ParseUint(cells[10], 16, 64)
	output, outputErr := strconv.Unquote(strings.TrimSpace(cells[12]))
	row.ID, row.Failed, row.Output = ID(id), cells[11] == "failed", output
	row.Try, _ = strconv.Atoi(cells[1])
	row.Start, _ = time.Parse(time.RFC3339, cells[2])
	row.Took, _ = time.ParseDuration(cells[3] + "s")
	row.Nodes, row.Reason = cells[6:7], cells[8]
	row.StepID, _ = strconv.Atoi(cells[7])
	row.PeakMemoryKB, _ = strconv.ParseInt(cells[9], 10, 64)
	return row, ok && idErr == nil && outputErr == nil
}

func parseFirstCells(cells []string) (row Row, ok bool) {
	number, numberErr := strconv.ParseUint(strings.TrimSpace(cells[0]), 10, 31)
	status, statusErr := strconv.Atoi(strings.TrimSpace(cells[4]))
	line, lineErr := strconv.Unquote(strings.TrimSpace(cells[5]))
	return Row{Item: Item{Number: int(number), Line: line}, Status: status}, errors.Join(numberErr, statusErr, lineErr) == nil
}

// Upgrader brings the rows of versions 1 and 2, in their order, to today's columns. It counts each text's successes.
type Upgrader map[ID]uint32

// Upgrade keeps every cell, and adds the missing ones. Any other line stays as it is.
func (done Upgrader) Upgrade(line string) string {
	cells := strings.Split(line, "\t")
	if len(cells) != 6 && len(cells) != 10 {
		return line
	}
	row, ok := parseFirstCells(cells)
	if !ok {
		return line
	}
	first := Hash(row.Line) // these versions have all of a row's cells there
	row.ID, row.Failed = first+ID(done[first]), len(cells) == 6 || cells[8] != "interrupted"
	if row.Status == 0 {
		done[first]++
	}
	return strings.TrimSuffix(string(row.appendIdentity([]byte(line+strings.Repeat("\t-", 10-len(cells))+"\t"))), "\n")
}

// Peak is PeakMemoryKB in digits, or empty if that is not known.
func (r *Row) Peak() string {
	if r.PeakMemoryKB == 0 {
		return ""
	}
	return strconv.FormatInt(r.PeakMemoryKB, 10)
}
