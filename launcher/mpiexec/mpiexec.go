// Package mpiexec is glaunch-mpiexec: it turns the command line of Open MPI's or MPICH's mpiexec into glaunch's.
package mpiexec

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/allocation"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/text"
)

// Main returns only if it does not exec glaunch.
func Main(args []string) (status int) {
	err := run(args)
	var exit *exec.ExitError
	switch {
	case err == nil:
		return 0
	case errors.As(err, &exit): // the program has said why
		if ended := exit.Sys().(syscall.WaitStatus); ended.Signaled() {
			return 128 + int(ended.Signal())
		}
		return exit.ExitCode()
	}
	fmt.Fprintln(os.Stderr, "glaunch-mpiexec: error:", text.Printable(err.Error()))
	return 1
}

func run(args []string) error {
	if slices.Equal(args, []string{"--glaunch-man-page"}) {
		fmt.Print(manPage())
		return nil
	}
	line, err := parse(args, os.LookupEnv)
	if err != nil {
		return err
	}
	if line.help {
		fmt.Print(usage())
		return nil
	}
	glaunch, err := sibling("glaunch")
	if err != nil {
		return err
	}
	if line.version {
		return execute(glaunch, "--version")
	}
	line.setUpProcess()
	step, err := line.step(glaunch)
	if err != nil {
		return err
	}
	if line.dryRun {
		return execute(glaunch, append([]string{"--dry-run"}, step...)...)
	}
	if !line.displayMap && line.outputDir == "" {
		return execute(glaunch, step...)
	}
	table, err := preview(glaunch, step).Output()
	if err != nil {
		return execute(glaunch, step...) // which says what is wrong
	}
	if line.displayMap {
		fmt.Print(string(table))
	}
	if line.outputDir == "" {
		return execute(glaunch, step...)
	}
	return line.runToFiles(exec.Command(glaunch, step...), strings.Count(string(table), "\n")-1)
}

// setUpProcess gives glaunch, by way of this process, what its command line cannot say.
func (l *commandLine) setUpProcess() {
	if l.mergesErrors {
		_ = unix.Dup3(1, 2, 0)
	}
	for _, name := range []string{"SLURM_EXTERNAL_LAUNCHER", "SLURM_SRUN_MULTI"} { // meant for srun's steps
		_ = os.Unsetenv(name)
	}
	wishes := options.Mpiexec{Oversubscribes: l.oversubscribe, Survives: l.survives, Settings: len(l.settings), Universe: l.universe}
	if len(l.programs) == 1 {
		wishes.Settings += len(l.programs[0].settings)
	}
	_ = os.Setenv(options.MpiexecVariable, wishes.String())
}

// step returns glaunch's arguments.
func (l *commandLine) step(glaunch string) ([]string, error) {
	if l.needsTopology() || len(l.hostLists()) > 0 || l.excluded != "" {
		nodes, err := jobNodes()
		if err == nil {
			err = l.useJobsNames(nodes)
		}
		if err != nil {
			return nil, err
		}
		if l.needsTopology() {
			return l.mappedStep(nodes)
		}
	}
	step, err := l.plainStep("--exact")
	// -oversubscribe only permits sharing: ranks that fit still get cores of their own.
	if err == nil && l.oversubscribe && preview(glaunch, step).Run() != nil {
		return l.plainStep("--overcommit")
	}
	return step, err
}

func preview(glaunch string, step []string) *exec.Cmd {
	return exec.Command(glaunch, slices.Concat([]string{"--dry-run=table"}, step)...)
}

func jobNodes() ([]engine.Node, error) {
	glaunchctl, err := sibling("glaunchctl")
	if err != nil {
		return nil, err
	}
	fd, err := unix.MemfdCreate("cluster.json", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	cluster := os.NewFile(uintptr(fd), fmt.Sprint("/proc/self/fd/", fd))
	defer cluster.Close()
	topology := exec.Command(glaunchctl, "topology", "--json")
	topology.Stdout, topology.Stderr = cluster, os.Stderr
	if err := topology.Run(); err != nil {
		return nil, err
	}
	job, err := allocation.Described(cluster.Name())
	return job.Nodes, err
}

func sibling(name string) (string, error) {
	self, _ := os.Executable()
	for _, place := range []string{filepath.Join(filepath.Dir(self), name), name} {
		if path, err := exec.LookPath(place); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is neither beside %s nor on PATH", name, self)
}

func execute(path string, args ...string) error {
	return fmt.Errorf("cannot run %s: %w", path, syscall.Exec(path, append([]string{path}, args...), os.Environ()))
}
