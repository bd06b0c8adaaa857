package ctl

// This file sums up the steps that had several tries, or found bad nodes.

import (
	"fmt"
	"io"
	"strings"
	"time"

	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/sys/text"
)

// triesText words one job's records of tries so that they can be sent to a centre's support as they are.
func triesText(records []*history.Record) string {
	var order []int
	out, tries := &strings.Builder{}, map[int][]*history.Record{}
	for _, record := range records {
		first := record.Retry.FirstStep
		if tries[first] == nil {
			order = append(order, first)
		}
		tries[first] = append(tries[first], record)
	}
	for _, first := range order {
		all, lost := tries[first], 0.0
		if len(all) == 1 && len(all[0].Retry.BadNodes) == 0 {
			continue
		}
		for _, try := range all {
			lost += try.Retry.LostSeconds
		}
		fmt.Fprintf(out, "\nStep %d ended with status %d at try %d, and lost %s between its tries.\n", first,
			all[len(all)-1].Status, all[len(all)-1].Retry.Try, text.Clock(time.Duration(lost*float64(time.Second))))
		for _, try := range all {
			printTry(out, try)
		}
	}
	return out.String()
}

func printTry(out io.Writer, try *history.Record) {
	ended := try.Started.Add(time.Duration(try.RunSeconds * float64(time.Second))).Local().Format("2006-01-02 15:04:05 MST")
	line := fmt.Sprintf("  try %d (step %d) on %s, until %s", try.Retry.Try, try.Step, try.Nodes, ended)
	switch failure := try.Failure; {
	case failure != nil && failure.Rank != nil:
		line += fmt.Sprintf(": rank %d on %s: %s", *failure.Rank, failure.Node, failure.Cause)
	case failure != nil:
		line += ": " + failure.Cause
	}
	fmt.Fprintln(out, text.Printable(line))
	for _, bad := range try.Retry.BadNodes {
		fmt.Fprintln(out, text.Printable("    bad node "+bad.Node+": "+bad.Why))
	}
}
