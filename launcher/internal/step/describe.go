package step

// This file turns a plan into what the nodes are told: one description for all, and a small part for each.

import (
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
	"glaunch/launcher/internal/taskenv"
)

func (s *step) describe(routes *routes) *node.Step {
	return &node.Step{
		Key: s.key, Layout: node.LayoutOf(&s.booking.Plan), Programs: s.programs(routes), Names: routes.names, MPI: s.describeMPI(),
		KillWait: s.Site.KillWait, TimeLimit: s.request.TimeLimit, WaitForChildren: s.request.WaitForChildren,
		Stall: s.request.Stall.Limit, Report: s.request.Report,
		Umask: s.Caller.Umask, Nice: s.nice(), IgnoresHangup: s.Caller.IgnoresHangup, Limits: s.limits(), MaxFileBytes: s.Caller.maxFileBytes(),
		Framing: s.framing(routes), Terminal: routes.terminal.size(), SiteProlog: s.Site.TaskProlog, SiteEpilog: s.Site.TaskEpilog,
	}
}

func (s *step) programs(routes *routes) []node.Program {
	invocation := &options.Invocation{Step: s.request.Step}
	for index := range s.request.Components {
		invocation.Components = append(invocation.Components, s.request.Components[index].Component)
	}
	variables := taskenv.Placed{
		JobID: s.JobID, StepID: s.booking.StepID, Allocation: s.allocation, Plan: s.booking.Plan,
		Invocation: invocation, Caller: s.Caller.Env, Host: s.Caller.Host,
	}
	programs := make([]node.Program, len(s.request.Components))
	for index := range programs {
		component, routed := &s.request.Components[index], &routes.components[index]
		programs[index] = node.Program{
			Component: variables.Component(index), Command: component.Command,
			Dir: process.Within(s.Caller.Dir, component.Dir), RequireDir: component.RequireDir,
			Prolog: component.TaskProlog, Epilog: component.TaskEpilog,
			Input: routed.input, Output: routed.output, Error: routed.error, Append: component.Append, Label: component.Label,
		}
		programs[index].Env = append(programs[index].Env, s.Variables...)
	}
	return programs
}

func (s *step) parts() []node.Part {
	parts := make([]node.Part, len(s.booking.Plan.Nodes))
	for index, placed := range s.booking.Plan.Nodes {
		parts[index] = node.Part{Index: index, Plan: placed}
		if component := &s.request.Components[placed.Tasks[0].Component]; component.MultiProg != nil {
			for _, task := range placed.Tasks {
				parts[index].Commands = append(parts[index].Commands, append(component.MultiProg.Command(task.Rank), component.Command...))
			}
		}
	}
	return parts
}

func (s *step) framing(routes *routes) streams.Framing {
	switch {
	case s.request.Unbuffered || routes.terminal != nil:
		return streams.AtOnce
	case s.booking.Plan.Tasks == 1:
		return streams.ShortLines
	}
	return streams.WholeLines
}
