// Package test runs the built programs as their users do.
package test

import (
	"context"
	"errors"
	"flag"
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

func TestMain(m *testing.M) {
	flag.Parse()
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

// buildPrograms builds outside /tmp, of which the lab's nodes and the VM have their own.
func buildPrograms() (err error) {
	if binDir, err = os.MkdirTemp("/var/tmp", "glaunch-test-"); err != nil {
		return err
	}
	if output, err := exec.Command("make", "-C", "..", "build", "BIN="+binDir).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return errors.Join(os.Chmod(binDir, 0o755), os.Mkdir(binDir+"/srun-link", 0o755), os.Symlink("../glaunch", binDir+"/srun-link/srun"))
}

// bin is the folder of the built programs. Its srun-link/srun is glaunch.
func bin(t *testing.T) string {
	t.Helper()
	if err := buildOnce(); err != nil {
		t.Fatal(err)
	}
	return binDir
}

// need skips a test unless each program is on PATH, or each absolute path exists.
func need(t *testing.T, programs ...string) {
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

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
}

func slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("slow")
	}
}

type result struct {
	stdout, stderr string
	status         int
}

// runScript runs bash in an empty folder, outside any job, with glaunch on PATH and a ledger of its own.
func runScript(t *testing.T, env []string, script string) result {
	t.Helper()
	return runScriptWithin(t, scriptLimit, env, script)
}

func runScriptWithin(t *testing.T, limit time.Duration, env []string, script string) result {
	t.Helper()
	scratch := t.TempDir()
	for _, name := range []string{"work", "state"} {
		if err := os.Mkdir(filepath.Join(scratch, name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	path := bin(t) + ":" + os.Getenv("PATH")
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
	return result{stdout.String(), stderr.String(), shell.ProcessState.ExitCode()}
}
