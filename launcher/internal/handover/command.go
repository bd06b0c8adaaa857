package handover

// This file spells a step for the real srun.

import (
	"slices"
	"strconv"
	"strings"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
)

// takesNoGRES is the first release that is known to accept --gres=none beside an inherited --gpus-per-node. 22.05 refuses it.
const takesNoGRES = 2411

// commandLine gives each part's options to amend, with the place of its first component. Of two options, srun takes the later.
func commandLine(request *step.Request, amend func(component int, part options.SrunPart) []string) []string {
	args := []string{"srun"}
	for at, part := range request.ForSrun {
		index := slices.IndexFunc(request.Components, func(c step.Component) bool { return c.Part == at })
		command := slices.Concat(request.Wrapper, request.Components[index].Command)
		if part.Roles != "" {
			command = append([]string{part.Roles}, command...)
		}
		if at > 0 {
			args = append(args, ":")
		}
		args = append(args, amend(index, part)...)
		if len(command) > 0 && strings.HasPrefix(command[0], "-") {
			args = append(args, "--")
		}
		args = append(args, command...)
	}
	return args
}

// amend sends a component where it is booked, and adds what glaunch has changed since the command line.
func (c *child) amend(index int, part options.SrunPart) []string {
	request, component := c.try.Request, &c.try.Request.Components[index]
	nodes := nodesOf(&c.try.Booking.Plan, index)
	named := slices.Compact(slices.Sorted(slices.Values(component.Request.Hosts)))
	var added []string
	if ranks := outOfOrder(&c.try.Booking.Plan, index); ranks != nil {
		part = part.Without("-r", "--rel", "-N", "--nodes")
		added = []string{"--distribution=arbitrary", "--nodelist=" + strings.Join(ranks, ",")}
	} else if len(nodes) < len(c.Job.Allocation.Nodes) && (len(nodes) != len(named) || c.try.Movable) && len(component.Request.HetGroups) < 2 {
		part = part.Without("-r", "--rel")
		added = []string{"--nodelist=" + hostlist.Compress(nodes), "--nodes=" + strconv.Itoa(len(nodes))}
	}
	if c.try.Movable { // spares have shrunk what it inherits
		added = append(added, "--ntasks="+strconv.Itoa(c.try.Booking.Plan.Components[index].Tasks))
	}
	if request.Farm.Retries > 0 && request.Farm.List == "" {
		added = append(added, "--kill-on-bad-exit=1")
	}
	if component.Append {
		added = append(added, "--open-mode=append")
	}
	if steering := c.steering(); steering != nil {
		part, added = part.Without("--exa", "--exclus"), append(added, steering...)
	}
	if c.relayed {
		program := &c.try.Description.Programs[index]
		added = append(added, "--input="+c.spell(program.Input), "--output="+c.spell(program.Output), "--error="+c.spell(program.Error))
	} else {
		added = append(added, renumbering(&component.Component, c.try.Booking.StepID)...)
	}
	if c.TaskProlog != "" {
		added = append(added, "--task-prolog="+c.TaskProlog)
	}
	if request.Farm.List != "" {
		added = append(added, c.itemOptions(index, len(nodes))...)
	}
	added = append(added, c.overImage(part)...)
	exported := slices.Concat(component.Export.Named, namesOf(c.variables(index)))
	switch {
	case component.Export.Minimal && len(exported) > 0:
		added = append(added, "--export="+strings.Join(exported, ","))
	case request.Farm.List != "" && len(component.Export.Named) > 0:
		added = append(added, "--export=ALL,"+strings.Join(exported, ","))
	}
	return slices.Concat(part.Options, added, []string{"--prolog=" + c.prolog.path()})
}

func namesOf(settings []string) (names []string) {
	for _, setting := range settings {
		name, _, isSet := strings.Cut(setting, "=")
		if isSet {
			names = append(names, name)
		}
	}
	return names
}

// overImage has pyxis prefer the plugins' variables, such as MASTER_ADDR, to an image's own. It repeats the names that the user has given.
func (c *child) overImage(part options.SrunPart) []string {
	const option = "container-env"
	names := namesOf(c.try.Exports)
	if len(names) == 0 || !slices.ContainsFunc(part.Options, func(word string) bool { return strings.HasPrefix(word, "--container-") }) {
		return nil
	}
	known, _ := Spank{c.Path, c.try.Caller.Lookup, c.try.Supervisor}.Option(option)
	if !known {
		return nil
	}
	given := c.try.Caller.Getenv("PYXIS_CONTAINER_ENV")
	for _, word := range part.Options {
		if list, found := strings.CutPrefix(word, "--"+option+"="); found {
			given = list
		}
	}
	return []string{"--" + option + "=" + strings.TrimPrefix(given+","+strings.Join(names, ","), ",")}
}

// itemOptions has what a farm has filled in, and the counts, in which an item does not follow the job's.
func (c *child) itemOptions(index, nodes int) []string {
	request, tasks := c.try.Request, c.try.Booking.Plan.Components[index].Tasks
	added := []string{"--quit-on-interrupt", "--nodes=" + strconv.Itoa(nodes), "--ntasks=" + strconv.Itoa(tasks)}
	if request.Name != "" {
		added = append(added, "--job-name="+request.Name)
	}
	if dir := request.Components[index].Dir; dir != "" {
		added = append(added, "--chdir="+dir)
	}
	return added
}

// outOfOrder lists each rank's node if a spare stands among the others, where srun would not put it by itself.
func outOfOrder(plan *engine.Plan, component int) (ranks []string) {
	parts := slices.DeleteFunc(slices.Clone(plan.Nodes), func(part engine.NodePlan) bool { return part.Tasks[0].Component != component })
	if slices.IsSortedFunc(parts, func(a, b engine.NodePlan) int { return a.Index - b.Index }) {
		return nil
	}
	summary := plan.Components[component]
	ranks = make([]string, summary.Tasks)
	for _, part := range parts {
		for _, task := range part.Tasks {
			if task.Component == component {
				ranks[task.Rank-summary.FirstRank] = part.Node
			}
		}
	}
	return ranks
}

func nodesOf(plan *engine.Plan, component int) (names []string) {
	for index := range plan.Nodes {
		if plan.Nodes[index].Tasks[0].Component == component {
			names = append(names, plan.Nodes[index].Node)
		}
	}
	return names
}

// spell words a stream that is either a task's own file, or else one of srun's.
func (c *child) spell(stream protocol.Stream) string {
	switch {
	case stream.File != nil:
		return withStepInName(stream.File.String(), c.try.Booking.StepID)
	case stream.Rank == streams.EveryRank:
		return "all"
	case stream.Rank == streams.NoRank:
		return "none"
	}
	return strconv.Itoa(stream.Rank)
}

// variables are those of a component that srun would not set by itself.
func (c *child) variables(index int) []string {
	own := slices.DeleteFunc(slices.Clone(c.try.Request.Components[index].Variables), func(setting string) bool {
		return strings.HasPrefix(setting, "SLURM") || strings.HasPrefix(setting, "SRUN_")
	})
	return append(own, c.try.Exports...)
}

func (c *child) environment() []string {
	var jobs []string
	for _, setting := range c.try.Caller.Env {
		name, value, _ := strings.Cut(setting, "=")
		if name == "SLURM_JOB_ID" || strings.HasPrefix(name, "SLURM_JOB_ID_HET_GROUP_") {
			jobs = append(jobs, value)
		}
	}
	own := []string{c.try.Key.Variable(jobs)}
	if c.TaskProlog != "" {
		own = append(own, StepVariable+"="+strconv.Itoa(c.try.Booking.StepID))
	}
	if c.try.Request.Farm.List != "" {
		own = append(own, "SLURM_NTASKS_PER_NODE", "SLURM_NTASKS_PER_GPU") // a bare name unsets
	}
	if c.try.Site.Release < takesNoGRES && c.try.Request.Components[0].Request.GPUs.None && len(c.try.Request.Components) == 1 {
		own = append(own, "SLURM_GPUS_PER_NODE")
	}
	return process.NewEnvironment(c.try.Caller.Env).With(slices.Concat(c.try.Variables, c.variables(0), own))
}
