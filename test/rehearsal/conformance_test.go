package rehearsal

// Holds the built glaunch against every case in test/cases, whose README gives the format.

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"glaunch/engine/idset"
	"glaunch/test/harness"
)

const caseTimeLimit = time.Minute

// A caseTask is a rank's node, CPUs and GPUs.
type caseTask [3]string

type conformanceCase struct {
	Why     string
	Args    string
	Tasks   []caseTask
	Or      [][]caseTask
	Env     map[string]string
	Refused []string
	Script  string
	Stdout  string
}

// A caseJob is the folder of one batch job.
type caseJob string

// A listedCase is a recording that glaunch differs from on purpose.
type listedCase struct{ Job, Args string }

func TestConformance(t *testing.T) {
	listed, cases := harness.ReadLines[listedCase](t, "../cases/differing.jsonl"), 0
	unmet := slices.Clone(listed)
	for _, file := range caseFiles(t) {
		job, folder := caseJob(filepath.Dir(file)), strings.TrimPrefix(filepath.Dir(file), "../cases/")
		for index, c := range harness.ReadLines[conformanceCase](t, file) {
			this := listedCase{folder, c.Args}
			cases, unmet = cases+1, slices.DeleteFunc(unmet, func(other listedCase) bool { return other == this })
			t.Run(fmt.Sprintf("%s/%s:%d", filepath.Base(folder), strings.TrimSuffix(filepath.Base(file), ".jsonl"), index+1), func(t *testing.T) {
				t.Parallel()
				switch difference := job.difference(t, c); {
				case !slices.Contains(listed, this) && difference != "":
					t.Error(difference)
				case slices.Contains(listed, this) && difference == "":
					t.Error("the case agrees; take it out of differing.jsonl")
				}
			})
		}
	}
	if len(unmet) > 0 || len(listed)*50 > cases {
		t.Errorf("differing.jsonl lists %d of %d cases, where the limit is 2%%; these do not exist: %q", len(listed), cases, unmet)
	}
}

func caseFiles(t *testing.T) []string {
	plain, _ := filepath.Glob("../cases/*/*.jsonl")
	sites, _ := filepath.Glob("../cases/sites/*/*.jsonl")
	if len(plain) == 0 || len(sites) == 0 {
		t.Fatal("found no cases")
	}
	return append(plain, sites...)
}

// difference says how glaunch departs from the case, if it does. To refuse what srun runs ends the test, listed or not.
func (job caseJob) difference(t *testing.T, c conformanceCase) string {
	if c.Script != "" {
		if got := job.run(t, c.Script); got.Stdout != c.Stdout {
			return fmt.Sprintf("%s\n%s\n got %.400q\nwant %.400q\nstderr %.400q", c.Why, c.Script, got.Stdout, c.Stdout, got.Stderr)
		}
		return ""
	}
	fields := []string{"SLURM_PROCID", "SLURMD_NODENAME", "GLAUNCH_CPUS", "CUDA_VISIBLE_DEVICES"}
	for name := range c.Env {
		fields = append(fields, name)
	}
	t.Logf("srun %s", c.Args)
	got := job.run(t, fmt.Sprintf(`set -f; srun %s /bin/sh -c 'echo "$%s"'`, c.Args, strings.Join(fields, "|$")))
	if c.Refused == nil {
		return job.differenceOfTasks(t, c, fields, rowsByRank(t, got, len(fields)))
	}
	if !isRefusal(got) {
		return fmt.Sprintf("want a refusal like %q, got %+v", c.Refused[0], got)
	}
	return ""
}

func isRefusal(got harness.Result) bool {
	failed := 0 < got.Status && got.Status < 128 || got.Status == 255
	return failed && got.Stdout == "" && got.Stderr != "" && !strings.Contains(got.Stderr, "goroutine")
}

// rowsByRank reads lines of fields between bars, of which the first is the rank.
func rowsByRank(t *testing.T, got harness.Result, fields int) [][]string {
	rows := make([][]string, strings.Count(got.Stdout, "\n"))
	if got.Status != 0 || len(rows) == 0 {
		t.Fatalf("the step failed: %+v", got)
	}
	for line := range strings.Lines(got.Stdout) {
		row := strings.Split(strings.TrimSuffix(line, "\n"), "|")
		rank, err := strconv.Atoi(row[0])
		if err != nil || len(row) != fields || rank < 0 || rank >= len(rows) || rows[rank] != nil {
			t.Fatalf("%q is not a new rank's line in\n%s", line, got.Stdout)
		}
		rows[rank] = row
	}
	return rows
}

func (job caseJob) differenceOfTasks(t *testing.T, c conformanceCase, fields []string, rows [][]string) string {
	var got []caseTask
	for _, row := range rows {
		got = append(got, caseTask(row[1:4]))
	}
	if slices.Equal(plainTasks(t, got), plainTasks(t, c.Tasks)) {
		for index := 4; index < len(fields); index++ {
			if name := fields[index]; rows[0][index] != c.Env[name] {
				return fmt.Sprintf("rank 0 has %s=%q, want %q", name, rows[0][index], c.Env[name])
			}
		}
		return ""
	}
	view := plainTasks
	if job.anyNodesWillDo(t, c) {
		view = namelessTasks
	}
	matches := func(want []caseTask) bool { return slices.Equal(view(t, got), view(t, want)) }
	if !matches(c.Tasks) && !slices.ContainsFunc(c.Or, matches) {
		return "the tasks differ (-want +got):\n" + cmp.Diff(c.Tasks, got)
	}
	return ""
}

// plainTasks spells every CPU list the same way.
func plainTasks(t *testing.T, tasks []caseTask) []caseTask {
	tasks = slices.Clone(tasks)
	for rank := range tasks {
		cpus, err := idset.Parse(tasks[rank][1])
		if err != nil {
			t.Fatal(err)
		}
		tasks[rank][1] = cpus.String()
	}
	return tasks
}

// namelessTasks calls each node by its first rank.
func namelessTasks(t *testing.T, tasks []caseTask) []caseTask {
	nameless := plainTasks(t, tasks)
	for rank, task := range tasks {
		nameless[rank][0] = strconv.Itoa(slices.IndexFunc(tasks, func(other caseTask) bool { return other[0] == task[0] }))
	}
	return nameless
}

func (job caseJob) anyNodesWillDo(t *testing.T, c conformanceCase) bool {
	type node struct{ Job map[string]any }
	var cluster struct{ Nodes []node }
	if err := json.Unmarshal([]byte(harness.ReadFile(t, string(job), "cluster.json")), &cluster); err != nil {
		t.Fatal(err)
	}
	namesNodes := regexp.MustCompile(`(^| )(-[wxr]|--nodelist|--exclude|--relative)`).MatchString(c.Args)
	differ := slices.ContainsFunc(cluster.Nodes, func(n node) bool { return !cmp.Equal(n, cluster.Nodes[0]) })
	return c.Or != nil && !namesNodes && !differ
}

// run runs a script as the job's batch script. Its output goes to files, which a stray child cannot hold open against us.
func (job caseJob) run(t *testing.T, script string) harness.Result {
	ctx, cancel := context.WithTimeout(t.Context(), caseTimeLimit)
	defer cancel()
	env, scratch := job.environment(t), t.TempDir()
	shell := exec.CommandContext(ctx, "bash", "-c", "exec >\"$0/out\" 2>\"$0/err\"\n"+script, scratch)
	shell.Dir, shell.Env = t.TempDir(), append(env, "HOME="+scratch, "GLAUNCH_STATE_DIR="+filepath.Join(scratch, "state"))
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	if err := shell.Run(); shell.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("%s\ndid not finish: %v", script, err)
	}
	return harness.Result{Stdout: harness.ReadFile(t, scratch, "out"), Stderr: harness.ReadFile(t, scratch, "err"), Status: shell.ProcessState.ExitCode()}
}

func (job caseJob) environment(t *testing.T) []string {
	cluster, err := filepath.Abs(filepath.Join(string(job), "cluster.json"))
	if err != nil {
		t.Fatal(err)
	}
	env := strings.Split(strings.TrimSpace(harness.ReadFile(t, string(job), "job.env")), "\n")
	env = slices.DeleteFunc(env, func(line string) bool { return strings.HasPrefix(line, "#") })
	return append(env, "LC_ALL=C", "GLAUNCH_CLUSTER="+cluster, fmt.Sprintf("PATH=%s/srun-link:%[1]s:/usr/bin:/bin", harness.Bin(t)))
}
