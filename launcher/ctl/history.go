package ctl

// This file is `glaunchctl history`.

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"glaunch/launcher/internal/inspect/timeline"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/text"
)

func historyCommand(attach attacher, kept keptFinder) *cli.Command {
	return &cli.Command{
		Name: "history", Usage: "list the steps that have ended, and how busy the job was",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "json", Usage: "print an array with an object for each step, or each job with --summary", DisableDefaultText: true},
			&cli.BoolFlag{Name: "summary", Usage: "print only how busy the job was", DisableDefaultText: true},
			&cli.BoolFlag{Name: "svg", Usage: "draw the steps on their nodes over time, as an SVG picture", DisableDefaultText: true},
			&cli.StringFlag{Name: "file", Aliases: []string{"f"}, Usage: "read `FILE`, written through " + protocol.HistoryVariable + ", instead of this job's history"},
		},
		Before: noArguments,
		Action: func(c *cli.Context) error {
			if c.Bool("svg") && (c.Bool("json") || c.Bool("summary")) {
				return errors.New("--svg draws every step, so it goes with neither --json nor --summary; leave one out")
			}
			measured := false
			log, nodes, err := readHistory(c, attach, kept, func(r *history.Record) bool {
				measured = measured || r.LargestRank != nil
				return true
			})
			if err != nil {
				return err
			}
			switch {
			case c.Bool("svg"):
				err = timeline.Write(c.App.Writer, slices.Collect(log.AsWritten()), nodes)
			case c.Bool("json") && c.Bool("summary"):
				err = writeJSON(c.App.Writer, summaryObjects(history.Summarize(log.AsWritten())))
			case c.Bool("json"):
				err = writeRecords(c.App.Writer, log.AsWritten())
			default:
				page := historyPage{out: bufio.NewWriter(c.App.Writer), hasSteps: !c.Bool("summary"), hasRanks: measured}
				err = page.write(log.ByJob())
			}
			return errors.Join(err, log.Close())
		},
	}
}

// readHistory returns the job's nodes too, which a file does not tell.
func readHistory(c *cli.Context, attach attacher, kept keptFinder, wanted func(*history.Record) bool) (log *history.Log, nodes []string, err error) {
	if c.IsSet("file") {
		log, err = history.IndexFile(c.String("file"), wanted)
		return log, nil, err
	}
	log, err = kept(wanted)
	if log != nil || err != nil {
		return log, nil, err
	}
	job, err := attach()
	if err != nil {
		return nil, nil, err
	}
	for index := range job.allocation.Nodes {
		nodes = append(nodes, job.allocation.Nodes[index].Name)
	}
	files, err := job.board.History()
	if err != nil {
		return nil, nil, err
	}
	log, err = history.Index(files, func(r *history.Record) bool { return !r.Running && wanted(r) })
	return log, nodes, err
}

// writeRecords is writeJSON for a list of any length.
func writeRecords(to io.Writer, records iter.Seq[*history.Record]) error {
	var object bytes.Buffer
	encoder, out := json.NewEncoder(&object), bufio.NewWriter(to)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("  ", "  ")
	before, end := "[\n  ", "[]\n"
	for record := range records {
		var shown any = record
		if !record.HasStatus() {
			shown = struct {
				*history.Record
				Status *int `json:"status"`
			}{Record: record}
		}
		object.Reset()
		if err := encoder.Encode(shown); err != nil {
			return err
		}
		_, _ = out.WriteString(before + strings.TrimSpace(object.String())) // Flush has the error
		before, end = ",\n  ", "\n]\n"
	}
	_, _ = out.WriteString(end)
	return out.Flush()
}

// alignedRows is how many rows are held, to line their columns up.
const alignedRows = 2000

// historyPage prints each job's table and summary.
type historyPage struct {
	out                *bufio.Writer
	hasSteps, hasRanks bool // the columns about ranks are left out if none was measured

	rows    [][]string
	summary history.Summary
	tries   []*history.Record
}

func (p *historyPage) write(records iter.Seq[*history.Record]) error {
	for record := range records {
		if p.summary.Steps > 0 && record.Job != p.summary.Job {
			p.endJob()
		}
		p.summary.Add(record)
		if retry := record.Retry; retry != nil && (retry.Try > 1 || record.Status != 0 || len(retry.BadNodes) > 0) {
			p.tries = append(p.tries, new(*record))
		}
		if p.hasSteps {
			p.rows = append(p.rows, p.row(record))
		}
		if len(p.rows) == alignedRows {
			p.writeRows()
		}
	}
	if p.summary.Steps == 0 {
		_, _ = p.out.WriteString("No step has ended yet.\n") // Flush has the error
	} else {
		p.endJob()
	}
	return p.out.Flush()
}

func (p *historyPage) endJob() {
	p.writeRows()
	_, _ = p.out.WriteString(summaryText(&p.summary) + triesText(p.tries))
	p.summary, p.tries = history.Summary{}, nil
}

// writeRows prints the titles only before a job's first rows.
func (p *historyPage) writeRows() {
	if len(p.rows) == 0 {
		return
	}
	titles := []string{"STEP", "STATUS", "NODES", "CPUS", "GPUS", "WAIT", "RUN", "CPU TIME", "PEAK MEMORY"}
	if p.hasRanks {
		titles = append(titles, "IN RANK", "SUMMED PEAK")
	}
	table := text.Table(append([][]string{append(titles, "NAME", "COMMAND")}, p.rows...))
	if p.summary.Steps > len(p.rows) {
		_, table, _ = strings.Cut(table, "\n")
	}
	_, _ = p.out.WriteString(table)
	p.rows = p.rows[:0]
}

func (p *historyPage) row(r *history.Record) []string {
	status, run, cpuTime := strconv.Itoa(r.Status), text.Seconds(r.RunSeconds), text.Seconds(r.CPUSeconds)
	switch {
	case !r.HasStatus():
		status, run = "unfinished", text.Nothing
	case r.Lost:
		status = "lost"
	case r.Ending == protocol.JobEnded:
		status += " (job ended)"
	case r.HandedOver:
		status += " (srun)"
	}
	if r.Running || r.Lost || r.HandedOver {
		cpuTime = text.Nothing
	}
	row := []string{
		strconv.Itoa(r.Step), status, r.Nodes, strconv.Itoa(r.CPUs), strconv.Itoa(r.GPUs),
		text.Seconds(r.WaitSeconds), run, cpuTime, text.Memory(r.PeakMemoryKB),
	}
	if r.LargestRank != nil {
		row = append(row, fmt.Sprintf("%d on %s", *r.LargestRank, r.LargestNode), text.Memory(r.SummedPeakKB))
	} else if p.hasRanks {
		row = append(row, text.Nothing, text.Nothing)
	}
	return append(row, r.Name, text.CommandLine(r.Command))
}

func summaryText(s *history.Summary) string {
	counts := fmt.Sprintf("%s, %d failed", text.Count(s.Steps, "step"), s.Failed)
	if s.Unfinished > 0 {
		counts += fmt.Sprintf(", %d unfinished", s.Unfinished)
	}
	lines := fmt.Sprintf("%s: %s, in %s\n", text.Printable(s.Job), counts, text.Seconds(s.Last.Sub(s.First).Seconds()))
	lines += fmt.Sprintf("%s: %.0f%% held, %.0f%% computing\n", text.Count(s.CPUs, "CPU"), 100*s.CPUsHeld(), 100*s.CPUsUsed())
	if s.GPUs > 0 {
		lines += fmt.Sprintf("%s: %.0f%% held\n", text.Count(s.GPUs, "GPU"), 100*s.GPUsHeld())
	}
	return lines
}

type summaryObject struct {
	Job           string    `json:"job"`
	Steps         int       `json:"steps"`
	Failed        int       `json:"failed"`
	Unfinished    int       `json:"unfinished,omitempty"`
	First         time.Time `json:"started"`
	Last          time.Time `json:"ended"`
	CPUs          int       `json:"cpus"`
	GPUs          int       `json:"gpus"`
	CPUsHeld      float64   `json:"cpus_held"`
	CPUsComputing float64   `json:"cpus_computing"`
	GPUsHeld      float64   `json:"gpus_held"`
}

func summaryObjects(summaries []history.Summary) (objects []summaryObject) {
	for _, s := range summaries {
		objects = append(objects, summaryObject{s.Job, s.Steps, s.Failed, s.Unfinished, s.First, s.Last, s.CPUs, s.GPUs, s.CPUsHeld(), s.CPUsUsed(), s.GPUsHeld()})
	}
	return objects
}
