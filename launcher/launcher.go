// Package launcher is the glaunch program: it reads the command line, decides the route, and runs the step or has it run.
package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"glaunch/launcher/internal/agent/client"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/farm/itemjob"
	"glaunch/launcher/internal/handover"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/route"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/log"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/stack"
	"glaunch/launcher/internal/sys/streams"
	"glaunch/launcher/internal/sys/text"
	"glaunch/launcher/internal/sys/wire"
)

const usageStatus = 255

// launcher is one call of glaunch.
type launcher struct {
	name           string // that it was called by
	invocation     *options.Invocation
	console        *text.Console
	stdout, stderr *streams.File
	supervisor     *process.Supervisor
	plugins        []step.Plugin

	route.Route
	item       itemjob.Part // if this launcher has a farm's item for its allocation
	serveCalls func()       // as an agent would, if this process forks the tasks
	watchdog   watchdog
}

// Main is the glaunch program. It takes the whole command line and returns the exit status.
func Main(args []string) int {
	if status, served := serveMode(args[1:]); served {
		return status
	}
	stack.Grow()
	tameRuntime(args)
	l := &launcher{
		name: programName(args[0]), supervisor: process.NewSupervisor(), plugins: stepPlugins(), serveCalls: func() {},
		stdout: streams.Inherit(1, "standard output"), stderr: streams.Inherit(2, "standard error"),
	}
	l.supervisor.RelaxTimers()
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
	if err := log.Open("launcher"); err != nil {
		return 0, err
	}
	var usage error
	l.invocation, usage = l.parse(args)
	srun := handover.Call{Args: args, Env: os.LookupEnv, Supervisor: l.supervisor, Console: l.console}
	if usage == nil {
		l.invocation.NotePlugins(os.Environ())
		l.console.Quiet = l.invocation.Step.Quiet
		if reply := l.reply(srun); reply != "" {
			_, err = l.stdout.Write([]byte(reply))
			return 0, err
		}
	}
	if usage == nil {
		l.enterJob()
	}
	if l.Route, err = l.decide(usage); err != nil {
		return 0, err
	}
	slog.Debug("route", "executor", l.Executor)
	if l.item, err = itemjob.FindJob(os.Getenv); err != nil {
		return 0, err
	}
	if l.Why != "" && l.item.IsSet() && l.invocation.Step.JobID == "" {
		return 0, errors.New(l.Why + ", and the real srun would not keep to the resources of this item of --as-job")
	}
	l.announceRoute()
	switch {
	case l.Job == nil && l.isDryRun():
		return 0, errors.New("there is no plan to show, since only the real srun can place this step: " + l.Why)
	case l.Job == nil:
		return 0, srun.Become(l.Srun, l.invocation)
	}
	site := &l.Job.Site
	l.invocation.ApplySite(options.SiteDefaults{
		Prolog: site.SrunProlog, Epilog: site.SrunEpilog, AppendOutput: site.AppendOutput, OOMKillStep: site.OOMKillStep, VerboseBinding: site.VerboseBinding,
	})
	request := step.NewRequest(l.invocation)
	if err := step.Check(l.plugins, request, os.LookupEnv); err != nil {
		return 0, err
	}
	if err := step.Fit(l.plugins, request, &l.Job.Allocation); err != nil {
		return 0, err
	}
	if l.isDryRun() {
		return 0, l.dryRun(request)
	}
	l.Job.UpdateEnd(args)
	return l.launch(request)
}

// enterJob makes a step that --jobid sends into one of the user's jobs a step of that job like any other.
func (l *launcher) enterJob() {
	env, id := slurm.Env(os.LookupEnv), &l.invocation.Step.JobID
	if *id == "" || *id == env.JobID() || *id == env.LeaderID() || !job.IsOutside(env) && job.CheckSrun(env) != nil {
		return
	}
	*id = cmp.Or(slurm.Client{Env: env, Supervisor: l.supervisor}.Enter(*id), *id)
}

func (l *launcher) isDryRun() bool {
	return l.invocation != nil && l.invocation.Step.DryRun != options.NoDryRun
}

// decide differs for a dry run only in starting no agents, and in taking the command line as glaunch's own.
func (l *launcher) decide(usage error) (route.Route, error) {
	reach := job.Launch
	if l.isDryRun() {
		reach = job.Look
	}
	call := &route.Call{
		Invocation: l.invocation, Env: os.LookupEnv, AsSrun: l.name == "srun" && !l.isDryRun(), Rules: routeRules(),
		Find:     func() (*job.Job, error) { return l.findJob(reach) },
		FindSrun: func() (string, error) { return slurm.FindSrun(os.LookupEnv) },
	}
	if chosen, passed := call.PassOn(); passed {
		return chosen, nil
	}
	if usage != nil {
		return route.Route{}, usage
	}
	return call.Decide()
}

func (l *launcher) findJob(reach job.Reach) (*job.Job, error) {
	if job.MayHaveAgents(os.LookupEnv) { // others are spared the timer
		defer client.SayIfSlow(l.console.Notice)()
	}
	return job.Find(os.LookupEnv, l.supervisor, reach)
}

func (l *launcher) launch(request *step.Request) (status int, err error) {
	if agents := l.Job.Agents; agents != nil {
		request.NodeTimeout = l.nodeTimeout()
		agents.Patience, agents.Say = request.NodeTimeout, l.console.Notice
	}
	books, err := l.Job.OpenLedger()
	if err != nil {
		return 0, err
	}
	bookings, err := l.withinItem(books)
	if err != nil {
		return 0, err
	}
	runner := l.newRunner(bookings)
	if l.Executor == route.Srun {
		l.delegate(runner, books)
	}
	signals, err := l.catchSignals()
	if err != nil {
		return 0, err
	}
	defer l.watchdog.dismiss()
	if request.Farm.List != "" {
		return l.runFarm(runner, books, signals)
	}
	if err := l.checkCommands(&runner.Caller); err != nil {
		return 0, err
	}
	result, err := runner.Run(context.Background(), request,
		step.Streams{Input: os.Stdin, Output: l.stdout, Error: l.stderr, Console: l.console, Signals: signals})
	return result.Status, err
}

// nodeTimeout is short for work with --retries, which has somewhere else to go.
func (l *launcher) nodeTimeout() time.Duration {
	usual := l.Job.Site.NodeTimeout
	if l.invocation.Step.Farm.Retries > 0 {
		usual = min(usual, 30*time.Second)
	}
	return cmp.Or(l.invocation.Step.NodeTimeout, usual)
}

func (l *launcher) newRunner(books step.Ledger) *step.Runner {
	runner := &step.Runner{
		Setting: step.Setting{
			JobID: l.Job.ID, Site: l.Job.Site, Variables: l.Job.Variables, Rehearsal: l.Job.Rehearsed, InSlurmJob: l.Job.InSlurm,
			AsSrun: l.name == "srun", Caller: step.ReadCaller(l.supervisor),
		},
		Ledger: books, Nodes: l.Job.Agents, Supervisor: l.supervisor, Plugins: l.plugins, OnLarge: process.Widen, OnLong: l.settleIn, FollowJob: l.Job.FollowSignals,
	}
	if l.Job.Agents == nil {
		runner.Nodes, runner.SettleAfter = l.playNodes(), watchdogDelay
	} else if runner.Caller.Dir == step.RemovedDir {
		runner.Caller.Dir, _ = os.Readlink("/proc/self/cwd") // by which the nodes say that it is gone
	}
	return runner
}

// playNodes makes this process the one that forks the tasks.
func (l *launcher) playNodes() node.Local {
	host := node.Host{StateDir: l.Job.StateDir, Rehearsed: l.Job.Rehearsed}
	if l.Job.InSlurm {
		host.Site = &l.Job.Site
	}
	nodes := node.Local{Runner: node.NewRunner(l.supervisor, host, nodePlugins(&host)), Job: l.Job.Allocation}
	l.serveCalls = sync.OnceFunc(func() {
		if listener, _ := rpc.LauncherSocket(os.Getpid()).TakeUnique(); listener != nil { // only glaunchctl depends on it
			go wire.Credential{}.Serve(listener, rpc.Handler(nodes.Serve).Serve)
		}
	})
	return nodes
}

// checkCommands looks for the programs on this node before the step queues, if SLURM_TEST_EXEC asks for it.
func (l *launcher) checkCommands(caller *step.Caller) error {
	if _, asked := os.LookupEnv("SLURM_TEST_EXEC"); !asked || l.Executor == route.Srun {
		return nil
	}
	for _, component := range l.invocation.Components {
		if component.MultiProg != nil {
			continue
		}
		name, dir := component.Command[0], process.Within(caller.Dir, component.Dir)
		if !process.IsProgram(process.Within(dir, process.LookPath(name, caller.Env, dir))) {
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
