package launcher

// This file turns a plan into each node's share.

import (
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/job"
	share "glaunch/launcher/internal/node"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/streams"
	"glaunch/launcher/internal/taskenv"
	"glaunch/pmi"
)

func (s *step) specs(routes *routes) []share.Spec {
	l, plan := s.launcher, &s.booking.Plan
	variables := &taskenv.Step{
		JobID: l.job.ID, StepID: s.booking.StepID, Allocation: l.job.Allocation, Plan: *plan,
		Invocation: s.invocation, Caller: l.caller.env, Host: l.caller.host,
	}
	common := share.Spec{
		Mark: s.mark, KillWait: s.killWait(), Programs: s.programs(variables), Umask: l.caller.umask, Limits: l.caller.limits,
		Framing: s.framing(routes), Terminal: routes.terminal.size(), WaitForChildren: s.invocation.Step.WaitForChildren,
		PMI: s.mpiJob(), PMIOffer: s.mpiOffer(),
	}
	specs := make([]share.Spec, len(plan.Nodes))
	for index, node := range plan.Nodes {
		spec := &specs[index]
		*spec = common
		spec.Node, spec.PMINode, spec.Env = node.Node, index, variables.OnNode(index)
		spec.Tasks = make([]share.Task, len(node.Tasks))
		for local, placed := range node.Tasks {
			spec.Tasks[local] = s.task(placed)
			spec.Tasks[local].Env, spec.Tasks[local].Notices = variables.OfTask(index, local), variables.VerboseLines(index, local)
		}
		routes.connect(spec, index)
	}
	return specs
}

func (s *step) programs(variables *taskenv.Step) []share.Program {
	programs := make([]share.Program, len(s.invocation.Components))
	for index := range programs {
		component := &s.invocation.Components[index]
		programs[index] = share.Program{
			Env: append(variables.Common(index), s.launcher.job.Variables...), Dir: within(s.launcher.caller.dir, component.Dir),
			Prolog: component.TaskProlog, Epilog: component.TaskEpilog, PreferMemory: component.Request.MemoryBind.Prefer,
		}
	}
	return programs
}

// within does not clean the path: ".." after a link is for the kernel to follow.
func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	if path == "" {
		return dir
	}
	return dir + "/" + path
}

func (s *step) task(placed engine.Task) share.Task {
	component := &s.invocation.Components[placed.Component]
	task := share.Task{Rank: placed.Rank, Program: placed.Component, Command: command(component, placed.Rank)}
	if s.launcher.job.Kind != job.Rehearsal {
		task.CPUs, task.Memory = placed.CPUs, placed.Memory
	}
	if component.Label {
		task.Label = fmt.Sprintf("%*d: ", len(strconv.Itoa(s.booking.Plan.Tasks-1)), placed.Rank)
	}
	return task
}

func command(component *options.Component, rank int) []string {
	if component.MultiProg == nil {
		return component.Command
	}
	return append(component.MultiProg.Command(rank), component.Command...)
}

func (s *step) framing(routes *routes) streams.Framing {
	switch {
	case s.invocation.Step.Unbuffered || routes.terminal != nil:
		return streams.AtOnce
	case s.booking.Plan.Tasks == 1:
		return streams.ShortLines
	}
	return streams.WholeLines
}

func (s *step) killWait() time.Duration { return s.launcher.job.Site.KillWait }

func (s *step) mpiOffer() string {
	if s.invocation.Step.MPI != "" {
		return s.invocation.Step.MPI
	}
	return s.launcher.job.Site.MPI
}

func (s *step) mpiJob() pmi.Job {
	plan := &s.booking.Plan
	mpi := pmi.Job{Name: "glaunch-" + strconv.FormatUint(s.mark, 36), NodeOfRank: make([]int32, plan.Tasks)}
	mpi.OneHost = s.launcher.job.Kind == job.Rehearsal
	for index, node := range plan.Nodes {
		mpi.Nodes = append(mpi.Nodes, node.Node)
		for _, task := range node.Tasks {
			mpi.NodeOfRank[task.Rank] = int32(index)
		}
	}
	for _, component := range plan.Components {
		mpi.AppSizes = append(mpi.AppSizes, component.Tasks)
	}
	return mpi
}
