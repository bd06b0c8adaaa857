package options

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"glaunch/engine"
)

func TestCommandEndsTheOptions(t *testing.T) {
	for line, want := range map[string]string{
		"-n1 echo -n -l --help": "echo -n -l --help",
		"-n1 -- -odd -- x":      "-odd -- x",
		"-K 1 app":              "1 app",
		"-J : app a:b":          "app a:b",
		"- x":                   "- x",
	} {
		if got := strings.Join(mustParse(t, line).Components[0].Command, " "); got != want {
			t.Errorf("%s runs %q, want %q", line, got, want)
		}
	}
}

func TestStepSettings(t *testing.T) {
	for line, want := range map[string]Step{
		"-vv -Q -J x --jobid 7":                    {Verbosity: 2, Quiet: true, Name: "x", JobID: "7"},
		"SLURM_DEBUG=3 SLURM_JOB_ID=7":             {Verbosity: 3},
		"-I -K -W0 -k":                             {Immediate: new(time.Second), KillOnBadExit: new(true), Wait: new(time.Duration(0)), NoKill: true},
		"SLURM_KILL_BAD_EXIT=1 -K0 -I5 -koff":      {Immediate: new(5 * time.Second), KillOnBadExit: new(false)},
		"-t 1:30 --mpi=pmix_v4 -X":                 {TimeLimit: 90 * time.Second, MPI: "pmix", MPITyped: true, Interrupt: InterruptIsForwarded},
		"SLURM_STDOUTMODE=f --pty=3":               {Terminal: new(3), Unbuffered: true},
		"SLURM_PROLOG=p --prolog=none":             {},
		"--ignore-signals=int,SIGUSR1,15":          {IgnoredSignals: []syscall.Signal{unix.SIGINT, unix.SIGUSR1, unix.SIGTERM}},
		"--dry-run":                                {DryRun: DryRunPicture},
		"--dry-run=json --oom-kill-step":           {DryRun: DryRunJSON, OOMKillStep: true},
		"--each - --retries 2 --joblog=l --resume": {Farm: Farm{List: "-", Retries: 2, JobLog: "l", Resume: true}},
	} {
		got := mustParse(t, line+" app").Step
		if len(got.Propagate) != len(resourceLimits) {
			t.Errorf("%s propagates %v, not all limits", line, got.Propagate)
		}
		got.Propagate, got.ForSrun = nil, nil
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", line, diff)
		}
	}
}

func TestPropagate(t *testing.T) {
	for value, want := range map[string][]int{"stack,CORE": {unix.RLIMIT_CORE, unix.RLIMIT_STACK}, "NONE": nil} {
		if got := mustParse(t, "--propagate="+value+" app").Step.Propagate; !slices.Equal(got, want) {
			t.Errorf("--propagate=%s gives %v, want %v", value, got, want)
		}
	}
}

func TestTimeLimits(t *testing.T) {
	for text, want := range map[string]string{
		"10": "10m0s", "5:07": "5m7s", "02:00:01": "2h0m1s", "1-2": "26h0m0s", "1-2:3": "26h3m0s", "1-2:3:4": "26h3m4s", "0": "0s", "UNLIMITED": "0s",
	} {
		if got, err := ParseTimeLimit(text); err != nil || got.String() != want {
			t.Errorf("%s is %v (%v), want %s", text, got, err, want)
		}
	}
}

func TestExport(t *testing.T) {
	for text, want := range map[string]Export{
		"all":                {},
		"NONE":               {Minimal: true},
		"A,B=x=y,C=":         {Minimal: true, Named: []string{"A", "B=x=y", "C="}},
		`A='x,y',ALL,B=it's`: {Named: []string{"A=x,y", "B=it's"}},
	} {
		if diff := cmp.Diff(want, mustParse(t, "--export="+text+" app").Components[0].Export); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}

func TestComponents(t *testing.T) {
	invocation := mustParse(t, "SLURM_NTASKS=6 SLURM_NTASKS_HET_GROUP_2=3 -l -o f --exact --mem=5 -x n9 -n1 -c2 -G1 -w n1 : -t2 b 1 : --mem-per-cpu=7 c")
	var commands []string
	var requests []request
	for _, component := range invocation.Components {
		commands, requests = append(commands, strings.Join(component.Command, " ")), append(requests, component.Request)
		if !component.Label || component.Output != "f" || !component.Append {
			t.Errorf("streams did not carry forward: %+v", component)
		}
	}
	perNode, excluded := engine.MemoryRequest{PerNodeMB: 5}, []string{"n9"}
	want := []request{
		{Exact: true, Excluded: excluded, Memory: perNode, Tasks: own(1), CPUsPerTask: own(2), GPUs: gpus{Total: own(1)}, Hosts: []string{"n1"}},
		{Exact: true, Excluded: excluded, Memory: perNode, Tasks: from("SLURM_NTASKS", 6)},
		{Exact: true, Excluded: excluded, Memory: engine.MemoryRequest{PerCPUMB: 7}, Tasks: from("SLURM_NTASKS", 3)},
	}
	if diff := cmp.Diff(want, requests, lessSpellings) + cmp.Diff([]string{"b 1", "b 1", "c"}, commands, lessSpellings); diff != "" {
		t.Error(diff)
	}
	if invocation.Step.TimeLimit != 2*time.Minute {
		t.Errorf("the time limit is %v", invocation.Step.TimeLimit)
	}
}

func TestEachNamedGroupIsAComponentWithItsOwnVariables(t *testing.T) {
	components := mustParse(t, "SLURM_HET_SIZE=3 SLURM_NTASKS_HET_GROUP_0=1 SLURM_NTASKS_PACK_GROUP_2=5 --het-group=0,2 app").Components
	want := []request{{HetGroups: []int{0}, Tasks: from("SLURM_NTASKS", 1)}, {HetGroups: []int{2}, Tasks: from("SLURM_NTASKS", 5)}}
	if len(components) != 2 || !cmp.Equal(want, []request{components[0].Request, components[1].Request}) {
		t.Errorf("got %+v", components)
	}
}

func TestWhatIsLeftToSlurm(t *testing.T) {
	for line, want := range map[string]string{
		"--bcast":                                    "--bcast needs",
		"-M other":                                   "-M needs",
		"--mpi=cray_shasta":                          "--mpi=cray_shasta needs",
		"--gres=gpu:1,shard:2":                       "shard:2 needs",
		"--gpus=a100:1,v100:1":                       "several types",
		"SLURM_CPU_FREQ_REQ=high":                    "SLURM_CPU_FREQ_REQ needs",
		"SLURM_PROFILE=task":                         "SLURM_PROFILE needs",
		"SLURM_TRES_PER_TASK=gres/nic=1":             "gres/nic=1 needs",
		"SLURM_TRES_BIND=gres/nic:closest":           "gres/nic:closest needs",
		"SLURM_GRES=gpu:1,mps:50":                    "mps:50 needs",
		"SLURM_TRES_PER_TASK=gres/nic=1 --gres=none": "",
		"SLURM_TRES_PER_TASK=cpu=1,license/a=1 SLURM_PROFILE=None SLURM_CLUSTERS=a SLURM_NETWORK= SLURMD_DEBUG=2 --mpi=openmpi": "",
	} {
		if got := strings.Join(mustParse(t, line+" app").NeedsSlurm, ";"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	var invocation Invocation
	invocation.NotePlugins([]string{"A=1", "SLURM_SPANK_X=", "_SLURM_SPANK_OPTION_pyxis_container_image=ubuntu"})
	if len(invocation.NeedsSlurm) != 1 || !strings.Contains(invocation.NeedsSlurm[0], "pyxis") {
		t.Errorf("plugins: %v", invocation.NeedsSlurm)
	}
}

func TestAllocationOptionsAreListedOnlyWhenTyped(t *testing.T) {
	invocation := mustParse(t, "SLURM_QOS=high -p all --account=x -p big --signal=R:USR1@90 --begin=now+1hour --mail-type=end app")
	if got := strings.Join(invocation.NeedsAllocation, " "); got != "-p --account --signal --begin --mail-type" {
		t.Errorf("got %q", got)
	}
}

func TestWarnings(t *testing.T) {
	for line, want := range map[string]string{
		"--cpu-bind=rank": "rank is ignored", "-c2 --whole": "since -c 2", "--x11": "--x11 is ignored", "--tres-per-task=license/a=1": "licences",
	} {
		if got := mustParse(t, line+" app").Warnings; len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%s warns %q, want %q", line, got, want)
		}
	}
}

func TestUnknownOptionsStopTheParserAndSuggest(t *testing.T) {
	for line, want := range map[string]string{
		"--ntask-per-node=2":     "did you mean --ntasks-per-node?",
		"--cpus_per_task=2":      "did you mean --cpus-per-task?",
		"--ovelrap":              "did you mean --overlap?",
		"--dry":                  "did you mean --dry-run?",
		"--container-image x -Y": "unknown option --container-image",
		"--zzzzzzzz":             "--help lists",
	} {
		unknown := mustParse(t, line).Unknown
		if wantError(t, line, unknown, want); !errors.As(unknown, new(*UsageError)) {
			t.Errorf("%s is not a usage error", line)
		}
	}
}

func checkErrors(t *testing.T, cases map[string]string, isRightKind func(usage bool) bool) {
	t.Helper()
	for line, want := range cases {
		_, err := parseLine(line)
		if wantError(t, line, err, want); !isRightKind(errors.As(err, new(*UsageError))) {
			t.Errorf("%s: %v would exit with the wrong status", line, err)
		}
	}
}

func TestUsageErrors(t *testing.T) {
	checkErrors(t, map[string]string{
		"--nta=2 app":                        "ambiguous; it could be --ntasks, --ntasks-per-node",
		"--res app":                          "could be --resv-ports, --reservation, --resources",
		"--dry-run --exakt app":              "did you mean --exact?",
		"-Y app":                             "unknown option -Y",
		"-ntasks 2 app":                      "did you mean --ntasks?",
		"-nodes=2 app":                       "did you mean --nodes?",
		"-n":                                 "-n needs a value",
		"--label=1 app":                      "takes no value",
		"-n0 app":                            "-n 0: give a whole number from 1 up",
		"-n 2000000000 app":                  "limit is",
		"-n 99999999999999999999 app":        "up to",
		"-N4-2 app":                          "smaller count first",
		"-m sideways app":                    "not one of block, cyclic",
		"-m blok app":                        "did you mean block?",
		"-m fcyclic app":                     "does not apply to nodes",
		"-m plane app":                       "plane=4",
		"--cpu-bind=coers app":               "did you mean cores?",
		"--cpu-bind=map_cpu: app":            "needs a list",
		"--cpu-bind=map_cpu:0-3 app":         "a mask gives",
		"--cpu-bind=map_cpu:0*999999999 app": "limit is",
		"--mem-bind=sort app":                "sort is not",
		"--gpu-bind=single app":              "needs a count",
		"--tres-bind=closest app":            "gres/gpu:MODE",
		"--gres=gpu:a100:x app":              "--gres=gpu:a100:x: give a number",
		"--tres-per-task=mem=1 app":          "cannot be counted",
		"--tres-per-task=cpu=0 app":          "--tres-per-task=cpu=0: give",
		"--mem=1.5G app":                     "whole number of megabytes",
		"--mem=99999999999T app":             "at most",
		"-t 1:2:3:4 app":                     "D-H:M:S",
		"-w n[1-9999999999] app":             "limit",
		"--signal=NOPE app":                  "not a signal",
		"--begin=someday app":                "give a time",
		"--ignore-signals=KILL app":          "not one of INT",
		"--propagate=STAK app":               "did you mean STACK?",
		"--dry-run=jsno":                     "did you mean json?",
		"--halt=1 app":                       "add --each",
		"--each f --resume app":              "add --joblog",
		"-n \x1b[2J app":                     `"\x1b[2J"`,
		strings.Repeat("app : ", 200):        "at most 128",
	}, func(usage bool) bool { return usage })
}

func TestImpossibleRequests(t *testing.T) {
	checkErrors(t, map[string]string{
		"-n2":                                        "no command",
		"app :":                                      "last component has no command",
		"SLURM_NTASKS=x app":                         "SLURM_NTASKS=x in the environment",
		"--exact --whole app":                        "--whole and --exact cannot be used together",
		"--exclusive --overlap app":                  "together",
		"--exclusive -s app":                         "together",
		"-c2 --tres-per-task=cpu=2 app":              "-c 2 and --tres-per-task=cpu=2",
		"-c2 --cpus-per-gpu=2 app":                   "together",
		"--gres=gpu:1 --gpus-per-node=1 app":         "--gres=gpu:1 and --gpus-per-node=1",
		"--ntasks-per-gpu=1 --ntasks-per-node=2 app": "together",
		"--mem=1 --mem-per-gpu=1 app":                "together",
		"-r1 -w n1 app":                              "together",
		"--pty -o f app":                             "together",
		"--bb=a --bbf=b app":                         "together",
		"-N3 --segment=2 app":                        "does not divide",
		"-m arbitrary -w n1,n2 -n1 app":              "one entry a task",
		"-m arbitrary -w n1,n2 -N1 app":              "decides the nodes",
		"-F /no/such/file app":                       "no such file",
		"-F /dev/null app":                           "names no host",
		"--multi-prog f : b":                         "several components",
		"a : --mpi=pmi2 b":                           "before the first colon",
	}, func(usage bool) bool { return !usage })
}

func FuzzParse(f *testing.F) {
	for _, spelling := range spellings(f) {
		f.Add(spelling+" app", "SLURM_TRES_PER_TASK=cpu=2,gres/gpu=1 SLURM_CPU_BIND=v,cores")
	}
	f.Add("-lN2 -n4 -w n[1-2]*2 -m arbitrary a : --export=A='b,c' --het-group=1-2 b", "SLURM_HET_SIZE=3")
	f.Fuzz(func(t *testing.T, line, environ string) {
		t.Chdir(t.TempDir())
		if strings.Contains(strings.ReplaceAll(line+environ, "gres/", ""), "/") || strings.Contains(line+environ, "..") {
			t.Skip("could name a file outside the test's folder")
		}
		invocation, err := Parse(strings.Split(line, " "), lookupIn(strings.Fields(environ)))
		if err != nil {
			if strings.ContainsAny(err.Error(), "\n\x1b") {
				t.Errorf("the message is not one plain line: %q", err)
			}
			return
		}
		if len(invocation.Components) == 0 && invocation.Reply == "" && !invocation.Version && invocation.Unknown == nil {
			t.Error("neither a step, a reply nor an error")
		}
		for _, component := range invocation.Components {
			if r := component.Request; r.Tasks.Value < 0 || r.Tasks.Value > engine.MaxTasks || r.Exact && r.Whole {
				t.Errorf("unsettled request %+v", r)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	getenv := lookupIn(strings.Split(readFile(b, "../../../test/cases/dgx1-training/job.env"), "\n"))
	args := []string{"-n1", "-c1", "--exact", "true"}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Parse(args, getenv); err != nil {
			b.Fatal(err)
		}
	}
}
