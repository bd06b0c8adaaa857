package step_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
)

var errDescribed = errors.New("described")

// described runs a step as far as its nodes are told of it.
func described(t *testing.T, r *rig, line string) *rig {
	t.Helper()
	r.refusal = errDescribed
	if err := r.run(line); !errors.Is(err, errDescribed) {
		t.Fatal(err)
	}
	return r
}

func TestWhatANodeIsSentDoesNotGrowWithTheJob(t *testing.T) {
	for _, order := range []string{"block", "cyclic", "plane=4"} {
		r := described(t, newRig(t, "nodes=10000,sockets=2,cores=32"), "-N10000 -n640000 -l -o out.%t -m "+order)
		size := len(codec.Encode(nil, r.description)) + len(codec.Encode(nil, &r.parts[9999])) - len(strings.Join(os.Environ(), " "))
		if t.Logf("%s: %d bytes beside the caller's environment", order, size); size > 64<<10 {
			t.Fail()
		}
	}
}

func TestRoutes(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("in", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	programs := described(t, newRig(t, "nodes=2,cores=2"), "-n2 -i in -o 9 -e ./9 app : -n1 -i none -o 2 -e e.%t").description.Programs
	if first := programs[0]; first.Input.File != nil || first.Output.Destination != 2 || first.Error.Destination != 2 {
		t.Errorf("the launcher should open both files, each once: %+v %+v %+v", first.Input, first.Output, first.Error)
	}
	if second := programs[1]; second.Input.Rank != streams.NoRank || second.Output.Rank != 2 || second.Output.File != nil || !second.Error.File.PerTask() {
		t.Errorf("%+v %+v %+v", second.Input, second.Output, second.Error)
	}
	for line, want := range map[string]string{"-i missing": "cannot read", "-i .": "is a folder", "-o in/out": "cannot open", "--prolog=false": "status 1"} {
		if err := newRig(t, "cores=1").run(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestTheSiteWithholdsLimitsUnlessTheyAreAskedFor(t *testing.T) {
	for line, want := range map[string][2]bool{"": {false, true}, "--propagate": {true, true}, "--propagate=MEMLOCK": {true, false}} {
		r := newRig(t, "cores=1")
		r.site.UnpropagatedLimits = []int{unix.RLIMIT_MEMLOCK}
		has := func(resource int) bool {
			return slices.ContainsFunc(r.description.Limits, func(l process.Limit) bool { return l.Resource == resource })
		}
		if described(t, r, line); want != [2]bool{has(unix.RLIMIT_MEMLOCK), has(unix.RLIMIT_STACK)} {
			t.Errorf("%q gave %v", line, r.description.Limits)
		}
	}
}

func TestInputGoesOnlyToTheNodeThatReadsIt(t *testing.T) {
	r := newRig(t, "nodes=2,cores=1")
	var err error
	if r.input, err = process.MemoryFile([]byte(":fed")); err != nil {
		t.Fatal(err)
	}
	if err := r.run("-n2 -i1"); err != nil || r.said.String() != "n2:fed" {
		t.Errorf("%q, %v", &r.said, err)
	}
}
