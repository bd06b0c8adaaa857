package route

// This file decides how far glaunch can follow a step that the real srun starts.

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"glaunch/engine"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/streams"
)

// toSrun calls find only if the step could be booked.
func (c *Call) toSrun(reasons []string, find func() (*job.Job, error)) (Route, error) {
	chosen := Route{Executor: Srun, Why: strings.Join(reasons, "; ")}
	var err error
	if !c.isForAnotherJob() || !job.IsOutside(c.Env) {
		err = job.CheckSrun(c.Env)
	}
	if err == nil {
		err = c.checkMpiexec()
	}
	if err == nil {
		chosen.Srun, err = c.FindSrun()
	}
	if err == nil {
		err = c.follow(&chosen, find)
	}
	switch {
	case err == nil:
		return chosen, nil
	case c.Invocation.Unknown != nil:
		return Route{}, c.Invocation.Unknown
	}
	return Route{}, fmt.Errorf("%s, and %w", chosen.Why, err)
}

// follow gives the route its job, or else leaves the step to srun alone.
func (c *Call) follow(chosen *Route, find func() (*job.Job, error)) error {
	if c.Invocation.Step.Farm.AsJob {
		return errors.New("--as-job cannot work, since the real srun would not keep an item's steps to its resources")
	}
	obstacle := c.obstacle()
	if obstacle == nil {
		chosen.Job, obstacle = find()
	}
	if obstacle == nil && c.Invocation.Step.Farm.List == "" {
		_, obstacle = engine.Place(chosen.Job.Allocation, c.requests(), engine.Usage{}) // srun may know better
	}
	if obstacle == nil {
		return c.checkOutput(chosen)
	}
	chosen.Executor, chosen.Job = Other, nil
	why := "glaunch cannot follow this step"
	if chosen.Why != obstacle.Error() {
		why += ": " + obstacle.Error()
	}
	switch settings := &c.Invocation.Step; {
	case settings.Farm.List != "":
		return errors.New("--each and --table cannot work, since " + why)
	case settings.Farm.Retries > 0:
		return errors.New("--retries cannot work, since " + why)
	}
	return c.refuse(chosen, why, func(options.PluginOption) bool { return true })
}

func (c *Call) obstacle() error {
	for _, reason := range c.Invocation.NeedsSlurm {
		name, _, _ := strings.Cut(reason, " ")
		if slices.Contains([]string{"--async", "--test-only", "--interactive", "--no-allocate", "-Z", "--clusters", "-M"}, name) {
			return errors.New(name + " makes no ordinary step of this job")
		}
	}
	status, _ := os.ReadFile("/proc/self/status")
	switch {
	case c.Invocation.Unknown != nil:
		return c.Invocation.Unknown
	case c.isForAnotherJob():
		return errors.New("it belongs to another job")
	case !bytes.Contains(status, []byte("\nTracerPid:\t0\n")):
		return errors.New("a debugger needs the process that it started to be srun")
	}
	return nil
}

// checkOutput refuses what needs to see output that does not pass through the launcher.
func (c *Call) checkOutput(chosen *Route) error {
	settings, components := &c.Invocation.Step, c.Invocation.Components
	stall, why := settings.Plugins.Find("stall"), ""
	isFiltered := stall != nil && (components[0].Label || strings.Contains(strings.ToLower(stall.Value), "match="))
	for _, component := range components {
		perTask := streams.ParseRoute(component.Output).File.PerTask() || streams.ParseRoute(component.Error).File.PerTask()
		switch {
		case settings.Terminal != nil:
			why = "srun needs the terminal to itself for --pty"
		case len(components) > 1 && component.Output+component.Error != "":
			why = "srun does not tell apart the output of several components with -o or -e"
		case perTask && isFiltered:
			return c.refuse(chosen, "Slurm writes each task's file itself, where --label hides it and match= cannot read it", isStall)
		}
	}
	switch {
	case why == "":
		return nil
	case settings.Farm.List != "":
		return errors.New("--each and --table cannot work, since " + why)
	}
	return c.refuse(chosen, why, isStall)
}

func isStall(given options.PluginOption) bool { return given.Name == "stall" }

// refuse is for options that cannot work. A variable is meant for all of a script's steps, so it is dropped with a warning.
func (c *Call) refuse(chosen *Route, why string, cannotWork func(options.PluginOption) bool) error {
	settings := &c.Invocation.Step
	for _, given := range settings.Plugins {
		switch {
		case !cannotWork(given):
		case given.Variable == "":
			return fmt.Errorf("--%s cannot work, since %s", given.Name, why)
		default:
			chosen.Warnings = append(chosen.Warnings, given.Variable+" does not apply, since "+why)
		}
	}
	settings.Plugins = slices.DeleteFunc(settings.Plugins, cannotWork)
	return nil
}

func (c *Call) requests() (all []engine.Request) {
	for _, component := range c.Invocation.Components {
		all = append(all, component.Request)
	}
	return all
}

// checkMpiexec refuses to leave it to the site's default whether glaunch-mpiexec's ranks form one job.
func (c *Call) checkMpiexec() error {
	isChosen := cmp.Or(c.Env.Get("SLURM_MPI_TYPE"), "none") != "none" || c.Env.Get("I_MPI_PMI_LIBRARY") != ""
	if c.Env.Get(options.MpiexecVariable) == "" || isChosen {
		return nil
	}
	return errors.New("the real srun may start the ranks as separate jobs; set SLURM_MPI_TYPE to their library's, such as pmi2 or pmix")
}
