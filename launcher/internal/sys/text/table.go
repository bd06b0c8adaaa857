package text

// This file lays out tables, and words the amounts in them.

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"
)

// Nothing fills a table's empty cell.
const Nothing = "-"

// Table lines the cells up in columns, and makes them printable.
func Table(rows [][]string) string {
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for index := range row {
			row[index] = Printable(row[index])
		}
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // a Builder never fails
	return table.String()
}

// Seconds is Clock, but keeps the fractions of a short time.
func Seconds(seconds float64) string {
	if seconds < 60 {
		return fmt.Sprintf("%.2fs", seconds)
	}
	return Clock(time.Duration(seconds * float64(time.Second)))
}

// Memory reads as 200M or 12.5G.
func Memory(kilobytes int64) string {
	switch {
	case kilobytes == 0:
		return Nothing
	case kilobytes < 10<<20:
		return fmt.Sprintf("%dM", (kilobytes+1023)>>10)
	}
	return fmt.Sprintf("%.1fG", float64(kilobytes)/(1<<20))
}
