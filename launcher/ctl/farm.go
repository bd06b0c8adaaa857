package ctl

// This file is `glaunchctl farm`.

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"glaunch/launcher/internal/farm/study"
	"glaunch/launcher/internal/sys/text"
)

func farmCommand() *cli.Command {
	return &cli.Command{
		Name: "farm", Usage: "show which items of a job log are done, running, failed and left", ArgsUsage: "LOG",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "failed", Usage: "list only the items that have failed", DisableDefaultText: true},
			&cli.BoolFlag{Name: "json", Usage: "print an array with an object for each item", DisableDefaultText: true},
			&cli.BoolFlag{Name: "csv", Usage: "print each item's cells with its status, time and memory", DisableDefaultText: true},
		},
		Action: showFarm,
	}
}

func showFarm(c *cli.Context) error {
	switch {
	case c.NArg() != 1:
		return usageError(c, errors.New("name one job log, as given to --joblog"), true)
	case c.Bool("json") && c.Bool("csv"):
		return errors.New("--json and --csv are two forms of the same list; leave one out")
	}
	snapshot, err := study.Look(c.Args().First())
	if err != nil {
		return err
	}
	defer snapshot.Close()
	if snapshot.ListErr != nil {
		_, _ = fmt.Fprintf(c.App.ErrWriter, "glaunchctl: warning: only the items in the log are known: %s\n", text.Printable(snapshot.ListErr.Error()))
	}
	shown := func(yield func(study.Entry) bool) {
		for entry := range snapshot.Entries() {
			if (entry.State == study.Failed || !c.Bool("failed")) && !yield(entry) {
				return
			}
		}
	}
	switch {
	case c.Bool("json"):
		return writeJSON(c.App.Writer, itemObjects(shown))
	case c.Bool("csv"):
		return writeItemsCSV(c.App.Writer, snapshot.Columns(), shown)
	case c.Bool("failed"):
		_, err = io.WriteString(c.App.Writer, failureTable(shown))
	default:
		_, err = io.WriteString(c.App.Writer, farmSummary(snapshot))
	}
	return err
}

func farmSummary(s *study.Snapshot) string {
	counts, total := map[study.State]int{}, 0
	for entry := range s.Entries() {
		counts[entry.State]++
		total++
	}
	summary := fmt.Sprintf("%s: %d done, %d running, %d failed, %d left\n",
		text.Count(total, "item"), counts[study.Done], counts[study.Running], counts[study.Failed], counts[study.Left])
	if s.Command != "" {
		summary += "command: " + text.Printable(s.Command) + "\n"
	}
	if s.List != "" {
		summary += "list: " + text.Printable(s.List) + "\n"
	}
	return summary + text.Count(s.Farms, "farm") + " at work\n"
}

func failureTable(entries iter.Seq[study.Entry]) string {
	rows := [][]string{{"ITEM", "STATUS", "REASON", "TRY", "NODES", "RUN", "PEAK MEMORY", "LINE"}}
	for e := range entries {
		rows = append(rows, []string{
			strconv.Itoa(e.Number), strconv.Itoa(e.Last.Status), e.Last.Reason, strconv.Itoa(e.Last.Try), e.Last.Nodes[0],
			text.Seconds(e.Last.Took.Seconds()), text.Memory(e.Last.PeakMemoryKB), e.Text(),
		})
	}
	if len(rows) == 1 {
		return "No item has failed.\n"
	}
	return text.Table(rows)
}

type itemObject struct {
	Item  int         `json:"item,omitempty"` // an item that has not started may get another number
	Line  string      `json:"line"`
	State study.State `json:"state"`
	*AttemptObject
}

// AttemptObject is an item's success, or else its latest attempt. It is exported for encoding/json.
type AttemptObject struct {
	Status  int       `json:"status"`
	Reason  string    `json:"reason"`
	Try     int       `json:"try"`
	Nodes   string    `json:"nodes"`
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`
	PeakKB  int64     `json:"peak_kb,omitempty"`
}

func itemObjects(entries iter.Seq[study.Entry]) (objects []itemObject) {
	for e := range entries {
		object := itemObject{Item: e.Number, Line: e.Text(), State: e.State}
		if r := e.Last; r != nil {
			object.AttemptObject = &AttemptObject{r.Status, r.Reason, r.Try, r.Nodes[0], r.Start, r.Took.Seconds(), r.PeakMemoryKB}
		}
		objects = append(objects, object)
	}
	return objects
}

func writeItemsCSV(out io.Writer, columns []string, entries iter.Seq[study.Entry]) error {
	table := csv.NewWriter(out)
	write := func(cells []string) {
		for index, cell := range cells {
			cells[index] = defused(cell)
		}
		_ = table.Write(cells) // Error reports any failure
	}
	own := []string{"item", "state", "status", "reason", "try", "nodes", "started", "seconds", "peak_kb"}
	header := slices.Clone(columns)
	if columns == nil {
		header = []string{"line"}
	}
	for _, name := range own {
		for slices.ContainsFunc(header, func(column string) bool { return strings.EqualFold(column, name) }) {
			name = "glaunch_" + name
		}
		header = append(header, name)
	}
	write(header)
	for e := range entries {
		cells, figures := e.Cells, make([]string, len(own))
		if columns == nil {
			cells = []string{e.Text()}
		}
		if e.Number > 0 {
			figures[0] = strconv.Itoa(e.Number)
		}
		figures[1] = string(e.State)
		if r := e.Last; r != nil {
			figures = append(figures[:2], strconv.Itoa(r.Status), r.Reason, strconv.Itoa(r.Try), r.Nodes[0],
				r.Start.Format(time.RFC3339), strconv.FormatFloat(r.Took.Seconds(), 'f', 3, 64), r.Peak())
		}
		write(slices.Concat(cells, figures))
	}
	table.Flush()
	return table.Error()
}

// defused keeps a spreadsheet from taking a cell for a formula. One that splits at semicolons or tabs would start cells there too.
func defused(cell string) string {
	if _, err := strconv.ParseFloat(cell, 64); err == nil && !strings.ContainsAny(cell, "xXnN") {
		return cell
	}
	var safe []byte
	atStart := true
	for _, char := range []byte(cell) {
		if atStart && strings.IndexByte("=+-@", char) >= 0 {
			safe = append(safe, '\'')
		}
		safe, atStart = append(safe, char), strings.IndexByte(";\t\r\n", char) >= 0 || atStart && (char == ' ' || char == '"')
	}
	return string(safe)
}
