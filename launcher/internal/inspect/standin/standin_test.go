package standin

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/protocol"
)

func callOn(release int, out *strings.Builder) *call {
	noVariables := func(string) (string, bool) { return "", false }
	return &call{Client: slurm.Client{Env: noVariables}, release: func() int { return release }, stdout: bufio.NewWriter(out)}
}

func TestCommandLinesReadAsUnderGetopt(t *testing.T) {
	for line, want := range map[string]string{
		"-npj7.1 -ojobid":           "[--noheader --parsable --jobs=7.1 --format=jobid] []",
		"--noh --fields jobid x":    "[--noheader --format=jobid] [x]",
		"--parsable --parsable2":    "[--parsable --parsable2] []",
		"--name= -S now -- -b":      "[--name= --starttime=now] [-b]",
		"--json":                    "",
		"--no":                      "",
		"-nX":                       "",
		"-j":                        "",
		"--brief=1":                 "",
		"--b -n --jobs=1 --jobs=2,": "[--brief --noheader --jobs=1 --jobs=2,] []",
	} {
		args, err := sacctSyntax().parse(strings.Fields(line))
		if got := fmt.Sprint(args.except(), args.operands); errors.Is(err, errNotOurs) != (want == "") || err == nil && got != want {
			t.Errorf("%s: got %s, %v; want %s", line, got, err, want)
		}
	}
}

func TestAnIDMeansOnlyStepsThatHaveItOrAreListedUnderIt(t *testing.T) {
	job := cancelledJob{
		list: newStepList([]*step{
			{Record: history.Record{Step: 0}}, {Record: history.Record{Step: 1}}, {Record: history.Record{Step: 4}},
			{Record: history.Record{Step: 2, HandedOver: true, SlurmStep: new(1)}, SeesSlurmID: true},
			{Record: history.Record{Step: 6, HandedOver: true, SlurmStep: new(4)}},
		}),
		slurms: []slurmStep{{id: "batch"}, {id: "0", name: "glaunch"}, {id: "1"}, {id: "3", name: "glaunchctl"}, {id: "4"}, {id: "5+0"}, {id: "5+1"}},
	}
	for id, want := range []string{"true []", "true [1]", "false [1]", "false []", "true []", "false [5]", "false [4]"} {
		if own, slurms := job.meantBy(id); fmt.Sprint(own != nil, slurms) != want {
			t.Errorf("%d means glaunch's %v and Slurm's %v, want %s", id, own, slurms, want)
		}
	}
}

func TestStatesAndExitCodes(t *testing.T) {
	for want, record := range map[string]history.Record{
		"COMPLETED 0:0": {}, "FAILED 3:0": {Status: 3}, "FAILED 137:0": {Status: 137},
		"CANCELLED 0:11":      {Status: 139, Ending: protocol.Signalled},
		"TIMEOUT 0:15":        {Status: 143, Ending: protocol.TimedOut},
		"NODE_FAIL 1:0":       {Status: 1, Ending: protocol.NodeLost},
		"CANCELLED 0:9":       {Status: 137, Lost: true},
		"OUT_OF_MEMORY 0:125": {Status: 1, Ending: protocol.OutOfMemory},
	} {
		if state, code := (&report{call: callOn(2605, &strings.Builder{})}).outcome(&step{Record: record}); state+" "+code != want {
			t.Errorf("got %s %s, want %s", state, code, want)
		}
	}
}

func TestAmounts(t *testing.T) {
	long := 50*time.Hour + 4*time.Minute + 5*time.Second
	got := []string{
		fullClock(long), shortClock(long), shortClock(65 * time.Second), cpuClock(61500 * time.Millisecond), cpuClock(0),
		units{}.size(66640, 0), units{}.size(2048, 0), units{}.size(1536, 1), units{raw: true}.size(2048, 0), units{letter: "G"}.size(100, 1),
		strftime("%F %H%%%s", time.Unix(3600, 0).UTC()),
	}
	want := []string{"2-02:04:05", "2-02:04:05", "1:05", "01:01.500", "00:00:00", "66640K", "2M", "1.50G", "2048K", "0.10G", "1970-01-01 01%3600"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestATableCutsTextButNotNumbers(t *testing.T) {
	columns, err := chooseColumns([]string{"job%-5", "JobName%4", "ntasks%1", "start%4"}, knownColumns(accountFields))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	c := callOn(2605, &out)
	c.printTable(arguments{}, columns, slices.Values([]row{{"jobid": "7.1", "jobname": "longer", "ntasks": "12", "start": "2026-01-01"}}))
	if want := "JobID JobN N Star \n----- ---- - ---- \n7.1   lon+ 12 #### \n"; c.stdout.Flush() != nil || out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestTimeWindows(t *testing.T) {
	now := time.Date(2026, 3, 4, 12, 0, 0, 0, time.Local)
	for line, want := range map[string]bool{
		"": true, "-j 1": true, "-s R": false, "-s R -j 1": true, "-S 10:30": true, "-S now-30minutes": false,
		"-E 2026-03-04T09:00": false, "-S 2026-03-01 -s R": false, "-S 030126 -E now -s R": true,
	} {
		args, _ := sacctSyntax().parse(strings.Fields(line))
		if w, err := newWindow(args, now); err != nil || w.overlaps(now.Add(-2*time.Hour), now.Add(-time.Hour)) != want {
			t.Errorf("%s: %v, %v; want a step from 10 to 11 to be in it: %v", line, w, err, want)
		}
	}
}
