package protocol

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	"glaunch/engine"
	"glaunch/launcher/internal/sys/codec"
)

func TestWhatASignalMeans(t *testing.T) {
	ignored := []syscall.Signal{syscall.SIGHUP}
	for name, c := range map[string]struct {
		signal        Signal
		ends, cancels bool
	}{
		"the launcher's TERM":     {LauncherSignal(syscall.SIGTERM, ignored), true, true},
		"its QUIT":                {LauncherSignal(syscall.SIGQUIT, ignored), true, true},
		"Ctrl-C":                  {LauncherSignal(syscall.SIGINT, ignored), true, false},
		"an ignored one":          {LauncherSignal(syscall.SIGHUP, ignored), false, false},
		"its USR1":                {LauncherSignal(syscall.SIGUSR1, ignored), false, false},
		"glaunchctl cancel":       {UserCancel(syscall.SIGTERM), true, true},
		"scancel --signal=TERM":   {UserSignal(syscall.SIGTERM), true, false},
		"scancel --signal=KILL":   {UserSignal(syscall.SIGKILL), true, true},
		"glaunchctl cancel -s 10": {UserCancel(syscall.SIGUSR1), false, false},
		"the job's TERM":          {JobSignal(syscall.SIGTERM, FromShim), true, false},
		"the job's INT":           {JobSignal(syscall.SIGINT, FromAgent), false, false},
	} {
		if c.signal.Ends() != c.ends || c.signal.Cancels() != c.cancels {
			t.Errorf("%s: %v", name, c.signal.LogValue())
		}
	}
}

func TestAnErrorKeepsItsKindThroughAnyNumberOfLinks(t *testing.T) {
	kinds := []error{engine.ErrBusy, ErrCancelled, ErrNodesDown, ErrNotBooked, ErrRetired, ErrUnavailable, syscall.EMFILE}
	for _, kind := range kinds {
		err := kind
		for range 2 {
			var arrived *Error
			if failure := codec.Decode(codec.Encode(nil, new(ErrorOf(fmt.Errorf("n1: %w", err)))), &arrived); failure != nil {
				t.Fatal(failure)
			}
			err = arrived.Err()
		}
		for _, other := range kinds {
			if errors.Is(err, other) != errors.Is(kind, other) || err.Error() != "n1: n1: "+kind.Error() {
				t.Errorf("%v, beside %v", err, other)
			}
		}
	}
	if ErrorOf(nil).Err() != nil {
		t.Error("no error became one")
	}
}

func TestAJobKeepsItsNameAndSizeWhenANodeIsDown(t *testing.T) {
	table := NodeTable{Job: engine.Allocation{Name: "job 7"}, Hardware: []engine.Node{{MemoryMB: 1}}, Members: []Member{
		{Name: "n3", Status: Left}, {Name: "n2", Status: Down, Hardware: -1, Trouble: "off"}, {Name: "n1", Status: Up},
	}}
	job, health := table.Allocation(0), table.Health()
	if job.Name != "job 7" || len(job.Nodes) != 2 || job.Nodes[0].MemoryMB != 1 || fmt.Sprint(health.Down) != "[n2 n3]" || health.Trouble != "off" {
		t.Error(job, health)
	}
}
