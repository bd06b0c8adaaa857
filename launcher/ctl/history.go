package ctl

// This file is `glaunchctl history`.

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"glaunch/launcher/internal/history"
	"glaunch/launcher/internal/text"
)

func historyCommand(attach attacher) *cli.Command {
	return &cli.Command{
		Name: "history", Usage: "list the steps that have ended, and how busy the job was",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "json", Usage: "print an array with an object for each step, or each job with --summary", DisableDefaultText: true},
			&cli.BoolFlag{Name: "summary", Usage: "print only how busy the job was", DisableDefaultText: true},
			&cli.StringFlag{Name: "file", Aliases: []string{"f"}, Usage: "read `FILE`, written through " + history.Variable + ", instead of this job's history"},
		},
		Before: noArguments,
		Action: func(c *cli.Context) error {
			records, err := readHistory(c, attach)
			if err != nil {
				return err
			}
			return showHistory(c, records)
		},
	}
}

func readHistory(c *cli.Context, attach attacher) ([]history.Record, error) {
	if c.IsSet("file") {
		return history.ReadFile(c.String("file"))
	}
	job, err := attach()
	if err != nil {
		return nil, err
	}
	return job.board.History()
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
	byJob := map[string][]*history.Record{}
	for index := range records {
		byJob[records[index].Job] = append(byJob[records[index].Job], &records[index])
	}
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
	rows := [][]string{{"STEP", "STATUS", "NODES", "CPUS", "GPUS", "WAIT", "RUN", "CPU TIME", "PEAK MEMORY", "NAME", "COMMAND"}}
	for _, r := range records {
		status, cpuTime := strconv.Itoa(r.Status), text.Seconds(r.CPUSeconds)
		if r.Lost {
			status, cpuTime = "lost", text.Nothing
		} else if r.HandedOver {
			cpuTime = "(srun)"
		}
		rows = append(rows, []string{
			strconv.Itoa(r.Step), status, r.Nodes, strconv.Itoa(r.CPUs), strconv.Itoa(r.GPUs),
			text.Seconds(r.WaitSeconds), text.Seconds(r.RunSeconds), cpuTime, text.Memory(r.PeakMemoryKB), r.Name, commandLine(r.Command),
		})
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
