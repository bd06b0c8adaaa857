// Package harness builds the programs, and runs them as their users do. Its paths start from a package in test/.
package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const scriptLimit = 3 * time.Minute

var (
	binDir    string
	buildOnce = sync.OnceValue(buildPrograms)
)

// Main is the TestMain of each package.
func Main(m *testing.M) {
	for _, number := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(number) { // as under nohup, which the scripts would inherit
			signal.Notify(make(chan os.Signal, 1), number)
		}
	}
	status := m.Run()
	if binDir != "" {
		os.RemoveAll(binDir)
	}
	os.Exit(status)
}

// Project is the absolute path of the repository.
func Project() string {
	path, _ := filepath.Abs("../..")
	return path
}

// buildPrograms builds in bin/, so that only a run's first package pays for it. The tests get a copy
// outside /tmp, of which the lab's nodes and the VM have their own.
func buildPrograms() (err error) {
	binDir, err = os.MkdirTemp("/var/tmp", "glaunch-test-")
	if err != nil {
		return err
	}
	build := exec.Command("flock", "Makefile", "sh", "-c", `make build BIN=bin && cp bin/glaunch* bin/NOTICES "$0"`, binDir)
	build.Dir = Project()
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return errors.Join(os.Chmod(binDir, 0o755), os.Mkdir(binDir+"/srun-link", 0o755), os.Symlink("../glaunch", binDir+"/srun-link/srun"))
}

// Bin is the folder of the built programs. Its srun-link/srun is glaunch.
func Bin(t *testing.T) string {
	t.Helper()
	if err := buildOnce(); err != nil {
		t.Fatal(err)
	}
	return binDir
}

// Need skips a test unless each program is on PATH, or each absolute path exists.
func Need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		_, err := exec.LookPath(program)
		if filepath.IsAbs(program) {
			_, err = os.Stat(program)
		}
		if err != nil {
			t.Skipf("needs %s", program)
		}
	}
}

func NeedRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
}

func Slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("slow")
	}
}

type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs bash in an empty folder, outside any job, with glaunch on PATH and a ledger of its own.
func Run(t *testing.T, env []string, script string) Result {
	t.Helper()
	return RunWithin(t, scriptLimit, env, script)
}

func RunWithin(t *testing.T, limit time.Duration, env []string, script string) Result {
	t.Helper()
	scratch := t.TempDir()
	for _, name := range []string{"work", "state"} {
		if err := os.Mkdir(filepath.Join(scratch, name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	path := Bin(t) + ":" + os.Getenv("PATH")
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	var stdout, stderr strings.Builder
	shell := exec.CommandContext(ctx, "bash", "-c", script)
	shell.Dir, shell.Stdout, shell.Stderr = scratch+"/work", &stdout, &stderr
	shell.Env = append([]string{"PATH=" + path, "HOME=" + scratch, "LC_ALL=C", "GLAUNCH_STATE_DIR=" + scratch + "/state"}, env...)
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	shell.WaitDelay = 10 * time.Second
	err := shell.Run()
	if ctx.Err() != nil || shell.ProcessState == nil || errors.Is(err, exec.ErrWaitDelay) {
		t.Fatalf("the script did not end (%v):\n%s\nstdout: %.8000s\nstderr: %.8000s", err, script, &stdout, &stderr)
	}
	return Result{stdout.String(), stderr.String(), shell.ProcessState.ExitCode()}
}

// ReadFile joins the parts of a path, and returns the file's text.
func ReadFile(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// ReadLines reads a file with one JSON value a line.
func ReadLines[T any](t *testing.T, path string) (values []T) {
	for line := range strings.Lines(ReadFile(t, path)) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		values = append(values, value)
	}
	return values
}

// A Case is a short script with what it prints, less the blanks at either end.
type Case = struct{ Name, Script, Want string }

// RunCases runs each case in parallel. It can wait for a file, and ask whether the process named in one still lives.
func RunCases(t *testing.T, env []string, cases []Case) {
	const helpers = `
await() { until [ -s "$1" ]; do sleep 0.01; done; }
lives() { grep -qs '^State:.[RSDT]' "/proc/$(cat "$1")/status"; }
`
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			got := Run(t, env, helpers+c.Script)
			if strings.TrimSpace(got.Stdout) != c.Want {
				t.Errorf("%s\ngot:\n%s\nwant:\n%s\nstderr:\n%s", c.Script, got.Stdout, c.Want, got.Stderr)
			}
		})
	}
}

// ExpectChecks fails unless a script that uses lab/lib.sh ran to its end, and all of its checks held.
func ExpectChecks(t *testing.T, output string) {
	t.Helper()
	if strings.Contains(output, "FAILED") || !strings.Contains(output, "all checks ran\n") {
		t.Error(output)
	}
}
