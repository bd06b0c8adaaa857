package launcher

// This file ties a farm (--each, --table) to the job.

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/farm"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
	"glaunch/launcher/internal/sys/wire"
	"glaunch/launcher/internal/taskenv"
)

const (
	signalLag    = 100 * time.Millisecond
	redialPause  = time.Second
	farmsThreads = 16 // that the runtime may need at once
)

func (l *launcher) runFarm() (int, error) {
	widenRuntime()
	l.console.Flush(text.MessageLimit)
	runner := *l.runner
	runner.Caller.Env = taskenv.WithJobNodes(runner.Caller.Env, l.job.Allocation)
	config := l.farmConfig(runner.Setting)
	config.Launch, config.JobEnd, config.Signals = farm.LaunchWith(runner, l.console), l.jobEnd, l.farmSignals()
	if lessor, leases := runner.Ledger.(ledger.Lessor); leases {
		config.Announce = func(pending ledger.Farm) { _ = lessor.Announce(pending) } // only glaunchctl steps depends on it
		config.Leasing = &farm.Leasing{Ledger: runner.Ledger, Lessor: lessor, Dial: l.dialWorker, Sweep: runner.Nodes.Sweep}
	}
	if l.hearsJobSignals() {
		config.SignalLag = signalLag
	}
	if config.Local {
		l.supervisor.ReserveThreads(farmsThreads)
		config.Processes = l.supervisor.RoomForProcesses(runner.Caller.Limits, farm.MostProcesses)
	}
	return farm.Run(config)
}

func (l *launcher) farmConfig(setting step.Setting) farm.Config {
	return farm.Config{
		Invocation: l.invocation, Allocation: l.job.Allocation, Setting: setting, Local: l.job.Agents == nil, Processes: farm.MostProcesses,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Console: l.console, Announce: func(ledger.Farm) {},
	}
}

func (l *launcher) jobEnd() time.Time {
	var supervisor *process.Supervisor
	if l.job.Kind == job.Slurm {
		supervisor = l.supervisor
	}
	return slurm.JobEnd(os.LookupEnv, supervisor, l.job.ID)
}

func (l *launcher) hearsJobSignals() bool { return l.job.Kind == job.Slurm && l.job.Agents != nil }

// farmSignals has the job's signals too, which would otherwise pass unnoticed between two items.
func (l *launcher) farmSignals() <-chan farm.Signal {
	signals := make(chan farm.Signal, 64)
	deliver := func(signal farm.Signal) {
		select {
		case signals <- signal:
		default: // like the kernel, drop a signal of which more are pending
		}
	}
	l.signals.listen(func(number syscall.Signal) { deliver(farm.Signal{Number: number}) })
	if l.hearsJobSignals() {
		go l.followJobSignals(func(number syscall.Signal) { deliver(farm.Signal{Number: number, FromJob: true}) })
	}
	return signals
}

// followJobSignals moves on to the next node whenever an agent ends. It stops at SIGTERM, after which no agent is to be started.
func (l *launcher) followJobSignals(deliver func(syscall.Signal)) {
	nodes, ending := l.job.Allocation.Nodes, false
	first := max(slices.IndexFunc(nodes, func(n engine.Node) bool { return n.Name == l.job.Here }), 0)
	for at := first; !ending; at++ {
		_ = l.job.Agents.FollowSignals(nodes[at%len(nodes)].Name, func(number syscall.Signal) {
			ending = ending || number == syscall.SIGTERM
			deliver(number)
		})
		time.Sleep(redialPause)
	}
}

// dialWorker runs the worker in this process where the job has no agents.
func (l *launcher) dialWorker(name string) (*wire.Link, error) {
	if l.job.Agents != nil {
		return l.job.Agents.DialWorker(name)
	}
	near, far := wire.Pipe()
	go farm.Serve(far, func(home engine.Allocation) step.Runner {
		runner := *l.runner
		runner.Nodes = &node.Local{Runner: runner.Nodes.(*node.Local).Runner, Job: home}
		return runner
	})
	return near, nil
}

// previewFarm shows the first item's plan, and below it the first commands.
func (l *launcher) previewFarm() error {
	l.console.Flush(text.MessageLimit)
	first, lines, err := farm.Preview(l.farmConfig(step.Setting{JobID: l.job.ID, Caller: step.Caller{Env: os.Environ()}}))
	if err != nil {
		return err
	}
	out := l.stdout
	if form := l.invocation.Step.DryRun; form == options.DryRunJSON || form == options.DryRunSVG {
		out = l.stderr
	}
	l.invocation, l.console.Quiet = first, len(lines) > 0 || l.console.Quiet // the plan's warnings were among the farm's
	if err := l.showPlan(); err != nil || len(lines) == 0 {
		return err
	}
	_, err = fmt.Fprintln(out, strings.Join(lines, "\n"))
	return err
}
