// Package launcher runs one step, from its command line to its exit status.
package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"glaunch/launcher/internal/job"
	share "glaunch/launcher/internal/node"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/process"
	"glaunch/launcher/internal/streams"
)

const usageStatus = 255

// launcher is one call of glaunch.
type launcher struct {
	invocation *options.Invocation
	console    *console
	stdout     *streams.File
	caller     caller
	host       *share.Host
	job        *job.Job
	signals    *signalRelay
	watchdog   watchdog
}

// Main is the glaunch program. It takes the whole command line and returns the exit status.
func Main(args []string) int {
	if status, served := serveHiddenMode(args[1:]); served {
		return status
	}
	tameRuntime(args)
	stdout, stderr := streams.Inherit(1, "standard output"), streams.Inherit(2, "standard error")
	stderr.TakeTurns(stdout)
	l := &launcher{console: newConsole(programName(args[0]), stderr), stdout: stdout}
	status, err := l.run(args)
	if err != nil {
		l.console.error(err.Error())
		status = errorStatus(err)
	}
	l.console.flush(messageLimit)
	return status
}

func (l *launcher) run(args []string) (status int, err error) {
	if l.invocation, err = options.Parse(args[1:], os.LookupEnv); err != nil {
		return 0, errors.Join(err, job.PassOn(args, os.LookupEnv))
	}
	l.invocation.NotePlugins(os.Environ())
	l.console.quiet = l.invocation.Step.Quiet
	if reply := l.reply(); reply != "" {
		_, err = l.stdout.Write([]byte(reply))
		return 0, err
	}
	if l.invocation.Step.DryRun != options.NoDryRun {
		return 0, l.dryRun()
	}
	if status, handed := job.HandOver(args, l.invocation, os.LookupEnv, os.Stderr); handed {
		return status, nil
	}
	if l.invocation.Unknown != nil {
		return 0, l.invocation.Unknown
	}
	return l.launch()
}

func (l *launcher) launch() (status int, err error) {
	l.host = share.NewHost()
	if l.job, err = job.Open(os.LookupEnv, l.host); err != nil {
		return 0, err
	}
	if err := l.checkInvocation(); err != nil {
		return 0, err
	}
	if l.signals, err = relaySignals(l.host.Supervisor, l.invocation.Step); err != nil {
		return 0, err
	}
	l.caller = readCaller(l.host.Supervisor, l.invocation.Step.Propagate)
	defer l.watchdog.dismiss()
	if l.invocation.Step.Farm.List != "" {
		return l.runFarm()
	}
	if err := l.checkCommands(); err != nil {
		return 0, err
	}
	single := &step{launcher: l, invocation: l.invocation, console: l.console, stdout: l.stdout, stderr: l.console.out, stdin: os.Stdin}
	return single.run(context.Background())
}

// checkInvocation keeps a command meant for a cluster from computing on a login node.
func (l *launcher) checkInvocation() error {
	if asked := l.invocation.NeedsAllocation; len(asked) > 0 && (l.job.Kind == job.Machine || l.job.Kind == job.Hosts) {
		return fmt.Errorf("%s asks for an allocation, but glaunch only runs steps inside one and this is no Slurm job; "+
			"use sbatch or salloc, or leave it out to run right here", strings.Join(asked, ", "))
	}
	for _, warning := range l.invocation.Warnings {
		l.console.warning(warning)
	}
	return nil
}

// checkCommands looks for the programs on this node before the step queues, if SLURM_TEST_EXEC asks for it.
func (l *launcher) checkCommands() error {
	if _, asked := os.LookupEnv("SLURM_TEST_EXEC"); !asked {
		return nil
	}
	for _, component := range l.invocation.Components {
		if component.MultiProg != nil {
			continue
		}
		name, dir := component.Command[0], within(l.caller.dir, component.Dir)
		if !process.IsProgram(within(dir, process.Look(name, l.caller.env, dir))) {
			return fmt.Errorf("%q is no program that can be run on %s; if only the step's nodes have it, unset SLURM_TEST_EXEC", name, l.caller.host)
		}
	}
	return nil
}

func programName(path string) string {
	if filepath.Base(path) == "srun" {
		return "srun"
	}
	return "glaunch"
}

// errorStatus is the status for glaunch's own errors.
func errorStatus(err error) int {
	var usage *options.UsageError
	if errors.As(err, &usage) {
		return usageStatus
	}
	if chosen, err := strconv.ParseUint(os.Getenv("SLURM_EXIT_ERROR"), 10, 8); err == nil && chosen > 0 {
		return int(chosen)
	}
	return 1
}
