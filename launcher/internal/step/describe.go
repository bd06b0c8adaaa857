package step

// This file turns a plan into what the nodes are told: one description for all, and a small part for each.

import (
	"glaunch/engine"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
	"glaunch/launcher/internal/taskenv"
)

func (t *Try) describe() *protocol.Step {
	described := &protocol.Step{
		ID: t.Booking.StepID, Name: t.Request.Name, Key: t.Key, Layout: protocol.LayoutOf(&t.Booking.Plan), Programs: t.programs(), Names: t.wiring.names,
		Booked: t.Booking.Plan.Sharing == engine.Booked, KillWait: t.Site.KillWait, Withheld: t.Request.Farm.Withheld, WaitForChildren: t.Request.WaitForChildren,
		Umask: t.Caller.Umask, Nice: t.nice(), IgnoresHangup: t.Caller.IgnoresHangup, Limits: t.limits(), MaxFileBytes: t.Caller.maxFileBytes(),
		Framing: t.framing(), Terminal: t.wiring.terminal.size(),
	}
	for _, hooks := range t.hooks {
		if hooks.Settings == nil {
			continue
		}
		if settings := hooks.Settings(t); settings != nil {
			described.Plugins = append(described.Plugins, protocol.Pack(hooks.plugin, settings))
		}
	}
	return described
}

func (t *Try) programs() []protocol.Program {
	invocation := &options.Invocation{Step: t.Request.Step}
	for index := range t.Request.Components {
		invocation.Components = append(invocation.Components, t.Request.Components[index].Component)
	}
	variables := taskenv.Placed{
		JobID: t.JobID, StepID: t.Booking.StepID, Allocation: t.allocation, Plan: t.Booking.Plan,
		Invocation: invocation, Caller: t.Caller.Env, Host: t.Caller.Host, PluginVariables: t.Site.PluginVariables,
	}
	programs := make([]protocol.Program, len(t.Request.Components))
	for index := range programs {
		component, routed := &t.Request.Components[index], &t.wiring.components[index]
		programs[index] = protocol.Program{
			Component: variables.Component(index), Command: component.Command,
			Dir: process.Within(t.Caller.Dir, component.Dir), RequireDir: component.RequireDir, MakesDir: component.MakesDir,
			Input: routed.input, Output: routed.output, Error: routed.error, Append: component.Append, Label: component.Label,
		}
		programs[index].Env = append(programs[index].Env, t.Variables...)
		if len(t.Exports) > 0 {
			programs[index].Env = process.NewEnvironment(programs[index].Env).With(t.Exports)
		}
	}
	return programs
}

func (t *Try) parts() []protocol.Part {
	parts := make([]protocol.Part, len(t.Booking.Plan.Nodes))
	for index, placed := range t.Booking.Plan.Nodes {
		parts[index] = protocol.Part{Index: index, Plan: placed}
		if component := &t.Request.Components[placed.Tasks[0].Component]; component.MultiProg != nil {
			for _, task := range placed.Tasks {
				parts[index].Commands = append(parts[index].Commands, append(component.MultiProg.Command(task.Rank), component.Command...))
			}
		}
	}
	return parts
}

func (t *Try) framing() streams.Framing {
	switch {
	case t.Request.Unbuffered || t.wiring.terminal != nil:
		return streams.AtOnce
	case t.Booking.Plan.Tasks == 1:
		return streams.ShortLines
	}
	return streams.WholeLines
}
