package ctl

// This file is `glaunchctl history`.

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"glaunch/launcher/internal/inspect/timeline"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/text"
)

func historyCommand(attach attacher) *cli.Command {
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
			records, nodes, err := readHistory(c, attach)
			if err != nil {
				return err
			}
			if c.Bool("svg") {
				return timeline.Write(c.App.Writer, records, nodes)
			}
			return showHistory(c, records)
		},
	}
}

// readHistory returns the job's nodes too, which a file does not tell.
func readHistory(c *cli.Context, attach attacher) (records []history.Record, nodes []string, err error) {
	if c.IsSet("file") {
		records, err = history.ReadFile(c.String("file"))
		return records, nil, err
	}
	job, err := attach()
	if err != nil {
		return nil, nil, err
	}
	for index := range job.allocation.Nodes {
		nodes = append(nodes, job.allocation.Nodes[index].Name)
	}
	records, err = job.board.History()
	return records, nodes, err
}

func showHistory(c *cli.Context, records []history.Record) (err error) {
	summaries := history.Summarize(records)
	switch {
	case c.Bool("json") && c.Bool("summary"):
		return writeJSON(c.App.Writer, summaryObjects(summaries))
	case c.Bool("json"):
		return writeJSON(c.App.Writer, records)
	case len(records) == 0:
		_, err = io.WriteString(c.App.Writer, "No step has ended yet.\n")
	}
	byJob := history.ByJob(records)
	for index := 0; index < len(summaries) && err == nil; index++ {
		lines := summaryText(&summaries[index])
		if !c.Bool("summary") {
			lines = recordTable(byJob[summaries[index].Job]) + lines
		}
		_, err = io.WriteString(c.App.Writer, lines)
	}
	return err
}

func recordTable(records []*history.Record) string {
	// These columns are left out if no rank was measured.
	measured := slices.ContainsFunc(records, func(r *history.Record) bool { return r.LargestRank != nil })
	rows := [][]string{{"STEP", "STATUS", "NODES", "CPUS", "GPUS", "WAIT", "RUN", "CPU TIME", "PEAK MEMORY"}}
	if measured {
		rows[0] = append(rows[0], "IN RANK", "SUMMED PEAK")
	}
	rows[0] = append(rows[0], "NAME", "COMMAND")
	for _, r := range records {
		status, cpuTime := strconv.Itoa(r.Status), text.Seconds(r.CPUSeconds)
		if r.Lost {
			status, cpuTime = "lost", text.Nothing
		} else if r.HandedOver {
			status, cpuTime = status+" (srun)", text.Nothing
		}
		row := []string{
			strconv.Itoa(r.Step), status, r.Nodes, strconv.Itoa(r.CPUs), strconv.Itoa(r.GPUs),
			text.Seconds(r.WaitSeconds), text.Seconds(r.RunSeconds), cpuTime, text.Memory(r.PeakMemoryKB),
		}
		if r.LargestRank != nil {
			row = append(row, fmt.Sprintf("%d on %s", *r.LargestRank, r.LargestNode), text.Memory(r.SummedPeakKB))
		} else if measured {
			row = append(row, text.Nothing, text.Nothing)
		}
		rows = append(rows, append(row, r.Name, text.CommandLine(r.Command)))
	}
	return text.Table(rows)
}

func summaryText(s *history.Summary) string {
	lines := fmt.Sprintf("%s: %s, %d failed, in %s\n", text.Printable(s.Job), text.Count(s.Steps, "step"), s.Failed, text.Seconds(s.Last.Sub(s.First).Seconds()))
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
		objects = append(objects, summaryObject{s.Job, s.Steps, s.Failed, s.First, s.Last, s.CPUs, s.GPUs, s.CPUsHeld(), s.CPUsUsed(), s.GPUsHeld()})
	}
	return objects
}
