// One run of one item, as a message and as a row of the job log.

package farm

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	columnNames = "item\ttry\tstart\tseconds\tstatus\tline"
	startLayout = "2006-01-02T15:04:05.000Z"
)

type attempt struct {
	Item
	try    int // from 1
	start  time.Time
	took   time.Duration
	status int
}

func (a attempt) retryNotice(retries int) string {
	return fmt.Sprintf("%s failed with status %d; retry %d of %d", a.label(), a.status, a.try, retries)
}

func (a attempt) lostOutput(cause error) error {
	return fmt.Errorf("the output of %s is lost: %w", a.label(), cause)
}

// row ends in the quoted line, so no part of a row can pass for a whole one.
func (a attempt) row() []byte {
	row := make([]byte, 0, len(a.Line)+64)
	row = append(strconv.AppendInt(row, int64(a.Number), 10), '\t')
	row = append(strconv.AppendInt(row, int64(a.try), 10), '\t')
	row = append(a.start.UTC().AppendFormat(row, startLayout), '\t')
	row = append(strconv.AppendFloat(row, a.took.Seconds(), 'f', 3, 64), '\t')
	row = append(strconv.AppendInt(row, int64(a.status), 10), '\t')
	return append(strconv.AppendQuote(row, a.Line), '\n')
}

// parseRow reads the columns that --resume needs.
func parseRow(row string) (item Item, status int, ok bool) {
	fields := strings.Split(row, "\t")
	if len(fields) != strings.Count(columnNames, "\t")+1 {
		return Item{}, 0, false
	}
	number, numberErr := strconv.Atoi(strings.TrimSpace(fields[0]))
	status, statusErr := strconv.Atoi(strings.TrimSpace(fields[4]))
	line, lineErr := strconv.Unquote(strings.TrimSpace(fields[5]))
	return Item{number, line}, status, numberErr == nil && statusErr == nil && lineErr == nil
}
