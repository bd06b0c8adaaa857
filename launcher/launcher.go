// Package launcher is the glaunch program: it reads the command line, finds the job, and runs the step or has it run.
package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"glaunch/launcher/internal/handover"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
	"glaunch/launcher/internal/sys/text"
)

const usageStatus = 255

// launcher is one call of glaunch.
type launcher struct {
	name           string // that it was called by
	invocation     *options.Invocation
	console        *text.Console
	stdout, stderr *streams.File
	supervisor     *process.Supervisor
	job            *job.Job
	runner         *step.Runner
	signals        *signalRelay
	watchdog       watchdog
}

// Main is the glaunch program. It takes the whole command line and returns the exit status.
func Main(args []string) int {
	if status, served := serveMode(args[1:]); served {
		return status
	}
	tameRuntime(args)
	l := &launcher{
		name: programName(args[0]), supervisor: process.NewSupervisor(),
		stdout: streams.Inherit(1, "standard output"), stderr: streams.Inherit(2, "standard error"),
	}
	l.stderr.TakeTurns(l.stdout)
	l.console = text.NewConsole(l.name, l.stderr)
	status, err := l.run(args[1:])
	if err != nil {
		l.console.Fail(err)
		status = errorStatus(err)
	}
	l.console.Flush(text.MessageLimit)
	return status
}

func (l *launcher) run(args []string) (status int, err error) {
	call := handover.Call{Args: args, Env: os.LookupEnv, Supervisor: l.supervisor, Console: l.console}
	var usage error
	if l.invocation, usage = options.Parse(args, os.LookupEnv); usage == nil {
		l.invocation.NotePlugins(os.Environ())
		call.Invocation, l.console.Quiet = l.invocation, l.invocation.Step.Quiet
		if reply := l.reply(call); reply != "" {
			_, err = l.stdout.Write([]byte(reply))
			return 0, err
		}
		if l.invocation.Step.DryRun != options.NoDryRun {
			return 0, l.dryRun()
		}
	}
	if l.name == "srun" {
		if err := call.PassOn(); err != nil {
			return 0, err
		}
	}
	if usage != nil {
		return 0, usage
	}
	reasons, err := call.Reasons()
	if err == nil && len(reasons) == 0 {
		reasons, err = l.findJob(call)
	}
	switch {
	case err != nil:
		return 0, err
	case len(reasons) > 0:
		return 0, call.Run(reasons)
	}
	return l.launch()
}

// findJob returns the reasons for a hand-over that only the job shows.
func (l *launcher) findJob(call handover.Call) (reasons []string, err error) {
	if l.job, err = job.Find(os.LookupEnv, l.supervisor, job.Launch); err == nil && l.job.Kind == job.Slurm {
		reasons, err = call.WidthReasons(&l.job.Allocation)
	}
	if err != nil {
		return nil, err
	}
	return append(reasons, call.SiteReasons(&l.job.Site)...), l.applySiteDefaults(call.Args)
}

func (l *launcher) launch() (status int, err error) {
	if err := l.checkInvocation(); err != nil {
		return 0, err
	}
	if l.runner, err = l.newRunner(); err != nil {
		return 0, err
	}
	if l.signals, err = relaySignals(l.supervisor, l.invocation.Step); err != nil {
		return 0, err
	}
	defer l.watchdog.dismiss()
	if l.invocation.Step.Farm.List != "" {
		return l.runFarm()
	}
	if err := l.checkCommands(); err != nil {
		return 0, err
	}
	signals := make(chan syscall.Signal, 16)
	defer l.signals.queue(signals)()
	result, err := l.runner.Run(context.Background(), step.NewRequest(l.invocation),
		step.Streams{Input: os.Stdin, Output: l.stdout, Error: l.stderr, Console: l.console, Signals: signals})
	return result.Status, err
}

func (l *launcher) newRunner() (*step.Runner, error) {
	books, err := l.job.OpenLedger()
	if err != nil {
		return nil, err
	}
	caller := step.ReadCaller(l.supervisor)
	if caller.Dir == step.RemovedDir && l.job.Agents != nil {
		caller.Dir, _ = os.Readlink("/proc/self/cwd") // by which the nodes say that it is gone
	}
	return &step.Runner{
		Setting: step.Setting{
			JobID: l.job.ID, Site: l.job.Site, Variables: l.job.Variables, Rehearsal: l.job.Kind == job.Rehearsal,
			AsSrun: l.name == "srun", Caller: caller,
		},
		Ledger: books, Nodes: l.nodes(), Supervisor: l.supervisor, OnLarge: widenRuntime, OnLong: l.settleIn,
	}, nil
}

// nodes is the agents if the job has any, and otherwise this process.
func (l *launcher) nodes() step.Nodes {
	if l.job.Agents != nil {
		return l.job.Agents
	}
	host := node.Host{StateDir: l.job.StateDir, Rehearsed: l.job.Kind == job.Rehearsal, Memory: node.OwnMemory(os.DirFS("/"))}
	if l.job.Kind == job.Slurm {
		host.Memory = node.SlurmMemory(os.DirFS("/"), &l.job.Site)
	}
	return &node.Local{Runner: node.NewRunner(l.supervisor, host), Job: l.job.Allocation}
}

// checkInvocation keeps a command meant for a cluster from computing on a login node.
func (l *launcher) checkInvocation() error {
	if asked := l.invocation.NeedsAllocation; len(asked) > 0 && (l.job.Kind == job.Machine || l.job.Kind == job.Hosts) {
		return fmt.Errorf("%s asks for an allocation, but glaunch only runs steps inside one and this is no Slurm job; "+
			"use sbatch or salloc, or leave it out to run right here", strings.Join(asked, ", "))
	}
	for _, warning := range append(l.job.Warnings, l.invocation.Warnings...) {
		l.console.Warning(warning)
	}
	return step.CheckMPI(os.LookupEnv)
}

// checkCommands looks for the programs on this node before the step queues, if SLURM_TEST_EXEC asks for it.
func (l *launcher) checkCommands() error {
	if _, asked := os.LookupEnv("SLURM_TEST_EXEC"); !asked {
		return nil
	}
	caller := &l.runner.Caller
	for _, component := range l.invocation.Components {
		if component.MultiProg != nil {
			continue
		}
		name, dir := component.Command[0], process.Within(caller.Dir, component.Dir)
		if !process.IsProgram(process.Within(dir, process.Look(name, caller.Env, dir))) {
			return fmt.Errorf("%q is no program that can be run on %s; if only the step's nodes have it, unset SLURM_TEST_EXEC", name, caller.Host)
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
