package ctl

// This file is `glaunchctl check`.

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"glaunch/launcher/internal/inspect/sitecheck"
	"glaunch/launcher/internal/sys/text"
)

func checkCommand() *cli.Command {
	return &cli.Command{
		Name: "check", Usage: "tell whether glaunch gives srun's result in this job, by running small steps through both",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "json", Usage: "print the report as JSON", DisableDefaultText: true},
			&cli.BoolFlag{Name: "as-task", Hidden: true},
		},
		Before: noArguments,
		Action: func(c *cli.Context) error {
			if c.Bool("as-task") {
				return sitecheck.Probe(supervisor(), c.App.Writer)
			}
			return check(c)
		},
	}
}

func check(c *cli.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	shown := map[string]bool{}
	report, err := sitecheck.Run(supervisor(), []string{self, "check", "--as-task"}, func(step sitecheck.Step) {
		if !c.Bool("json") {
			_, _ = fmt.Fprint(c.App.Writer, checkedStepText(step, shown)) // the summary's write reports a failure
		}
	})
	if err != nil {
		return err
	}
	if c.Bool("json") {
		encoder := json.NewEncoder(c.App.Writer)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(report)
	} else {
		_, err = fmt.Fprint(c.App.Writer, checkSummary(report))
	}
	return cmp.Or(err, checkFailure(report))
}

// checkedStepText spells out only the differences that earlier steps have not shown.
func checkedStepText(step sitecheck.Step, shown map[string]bool) string {
	lines := []string{fmt.Sprintf("%-8s %s", step.Verdict, step.Options)}
	if step.HandedOver {
		lines[0] += " (handed to srun)"
	}
	if step.Note != "" {
		lines = append(lines, step.Note)
	}
	repeated := 0
	for _, d := range step.Differences {
		values := fmt.Sprintf("%s under srun, %s under glaunch", cmp.Or(d.Srun, `""`), cmp.Or(d.Glaunch, `""`))
		if shown[d.Property+values] {
			repeated++
			continue
		}
		shown[d.Property+values] = true
		lines = append(lines, fmt.Sprintf("%s of ranks %s: %s", d.Property, d.Ranks, values))
	}
	if repeated > 0 {
		lines = append(lines, text.Count(repeated, "difference")+" as above")
	}
	return printableLines(lines, "\n           ")
}

func checkSummary(report sitecheck.Report) string {
	list := func(items []string, separator string) string { return cmp.Or(strings.Join(items, separator), "none") }
	pmix := report.MPI.PMIx
	if report.MPI.PMIxError != "" {
		pmix = "none, so Open MPI cannot run: " + report.MPI.PMIxError
	}
	lines := []string{
		"",
		fmt.Sprintf("Compared:          %s and %s (Slurm %s), in job %s", report.Glaunch, report.Srun, report.Slurm, report.Job),
		"Hand-overs:        " + list(report.HandOvers, "; "),
		"Unknown settings:  " + list(report.UnknownSettings, ", "),
		"MPI under srun:    " + list(report.MPI.Srun, ", ") + "; by default " + cmp.Or(report.MPI.Default, "none"),
		"MPI under glaunch: " + list(report.MPI.Glaunch, ", "),
		"PMIx library:      " + pmix,
	}
	if report.Agree {
		lines = append(lines, "", "glaunch gave srun's result in "+text.Count(report.Count(sitecheck.Agrees), "step")+", and differed in none.")
	}
	return printableLines(lines, "\n")
}

func printableLines(lines []string, separator string) string {
	for at, line := range lines {
		lines[at] = text.Printable(line)
	}
	return strings.Join(lines, separator) + "\n"
}

func checkFailure(report sitecheck.Report) error {
	switch differing := report.Count(sitecheck.Differs); {
	case report.Agree:
		return nil
	case differing == 0:
		return errors.New("srun ran none of the steps, so nothing was compared; check needs a job in which no other step runs")
	default:
		return fmt.Errorf("glaunch differs from srun in %d of %s; use srun here for the steps to which that matters", differing, text.Count(len(report.Steps), "step"))
	}
}
