// An attempt as a row of the job log.

package items

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"glaunch/engine/hostlist"
)

const (
	firstColumns = "item\ttry\tstart\tseconds\tstatus\tline" // all that version 1 has
	columnNames  = firstColumns + "\tnode\tstep\treason\tpeak_kb"
	unknownCells = "\t-\t-\t-\t-"
	startLayout  = "2006-01-02T15:04:05.000Z"
)

// Row is one attempt that has ended.
type Row struct {
	Item
	Try          int // from 1
	Start        time.Time
	Took         time.Duration
	Status       int
	Nodes        []string
	StepID       int
	Reason       string
	PeakMemoryKB int64
}

func (r *Row) appendTo(row []byte) []byte {
	row = append(strconv.AppendInt(row, int64(r.Number), 10), '\t')
	row = append(strconv.AppendInt(row, int64(r.Try), 10), '\t')
	row = append(r.Start.UTC().AppendFormat(row, startLayout), '\t')
	row = append(strconv.AppendFloat(row, r.Took.Seconds(), 'f', 3, 64), '\t')
	row = append(strconv.AppendInt(row, int64(r.Status), 10), '\t')
	row = append(strconv.AppendQuote(row, r.Line), '\t')
	row = append(append(row, cmp.Or(hostlist.Compress(r.Nodes), "-")...), '\t')
	row = append(strconv.AppendInt(row, int64(r.StepID), 10), '\t')
	row = append(append(row, r.Reason...), '\t')
	return append(strconv.AppendInt(row, r.PeakMemoryKB, 10), '\n')
}

// parseRow reads the columns that --resume needs. Those end in a quote, so no part of them can pass for the whole.
func parseRow(row string) (item Item, status int, ok bool) {
	fields := strings.Split(row, "\t")
	if count := len(fields) - 1; count != strings.Count(columnNames, "\t") && count != strings.Count(firstColumns, "\t") {
		return Item{}, 0, false
	}
	number, numberErr := strconv.Atoi(strings.TrimSpace(fields[0]))
	status, statusErr := strconv.Atoi(strings.TrimSpace(fields[4]))
	line, lineErr := strconv.Unquote(strings.TrimSpace(fields[5]))
	return Item{Number: number, Line: line}, status, numberErr == nil && statusErr == nil && lineErr == nil
}
