package launcher

// This file ties a farm (--each, --table) to the job.

import (
	"fmt"
	"os"
	"strings"

	"glaunch/launcher/internal/farm"
	"glaunch/launcher/internal/farm/itemjob"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/route"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
	"glaunch/launcher/internal/taskenv"
)

const (
	farmsThreads = 16 // that the runtime may need at once
	fewNodes     = 8  // keep one processor busy at most
)

func (l *launcher) runFarm(runner *step.Runner, books job.Books, signals chan protocol.Signal) (int, error) {
	if len(l.Job.Allocation.Nodes) > fewNodes {
		process.Widen()
	}
	l.serveCalls()
	l.console.Flush(text.MessageLimit)
	runner.Caller.Env = taskenv.WithJobNodes(runner.Caller.Env, l.Job.Allocation)
	config := l.farmConfig(runner.Setting)
	config.Runner, config.Nodes, config.Ledger, config.JobEnd, config.Signals = runner, runner.Nodes, books, l.Job.End, signals
	if l.item.IsSet() || runner.Delegate != nil {
		config.Nodes = nil // leases are the whole job's, and only agents run items in them
	}
	// The job's signals would otherwise pass unnoticed between two items.
	config.SignalLag = l.Job.FollowSignals(func(signal protocol.Signal) { signal.Offer(signals) })
	if config.Local {
		l.supervisor.ReserveThreads(farmsThreads)
		config.Processes = l.supervisor.RoomForProcesses(runner.Caller.Limits, farm.MostProcesses)
	}
	return farm.Run(config)
}

// withinItem keeps the steps that a farm's item starts on its resources.
func (l *launcher) withinItem(books job.Books) (step.Ledger, error) {
	if !l.item.IsSet() {
		item, err := itemjob.FindItem(os.Getenv)
		return item.Near(books), err
	}
	own, err := l.Job.OpenOwnLedger(l.item.Scope())
	return l.item.Within(books, own), err
}

func (l *launcher) farmConfig(setting step.Setting) farm.Config {
	return farm.Config{
		Invocation: l.invocation, Allocation: l.item.Of(l.Job.Allocation), Setting: setting, Plugins: l.plugins,
		Local: l.Executor == route.Launcher, Processes: farm.MostProcesses,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Console: l.console, Supervisor: l.supervisor,
	}
}

// previewFarm shows the first item's plan, and below it the first commands.
func (l *launcher) previewFarm() error {
	l.console.Flush(text.MessageLimit)
	first, lines, err := farm.Preview(l.farmConfig(step.Setting{JobID: l.Job.ID, Caller: step.Caller{Env: os.Environ()}}))
	if err != nil {
		return err
	}
	out := l.stdout
	if form := l.invocation.Step.DryRun; form == options.DryRunJSON || form == options.DryRunSVG {
		out = l.stderr
	}
	l.invocation, l.console.Quiet = first, len(lines) > 0 || l.console.Quiet // the plan's warnings were among the farm's
	if err := l.showPlan(step.NewRequest(l.invocation)); err != nil || len(lines) == 0 {
		return err
	}
	_, err = fmt.Fprintln(out, strings.Join(lines, "\n"))
	return err
}
