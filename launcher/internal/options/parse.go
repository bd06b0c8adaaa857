package options

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"glaunch/engine/idset"
)

// Parse reads a command line, without the program's name, and the variables that stand in for options.
// A misspelled command line gives a *UsageError.
func Parse(args []string, getenv func(string) (string, bool)) (*Invocation, error) {
	return ParseAtSite(args, getenv, nil)
}

// ParseAtSite is Parse with the options of the site's plugins.
func ParseAtSite(args []string, getenv func(string) (string, bool), spank Spank) (*Invocation, error) {
	line := scanner{args: args, spank: spank}
	if err := line.scan(); err != nil {
		return nil, err
	}
	switch {
	case line.unknown != nil && line.sawOwn: // so the real srun could not take this line either
		return nil, line.unknown
	case line.unknown != nil:
		return &Invocation{Unknown: line.unknown}, nil
	case line.request.given():
		return reply(line.request), nil
	}
	borrowCommands(line.parts)
	if line.sawOwn && slices.ContainsFunc(line.parts, part.isFarm) {
		return readTemplate(line.parts, getenv)
	}
	invocation := &Invocation{}
	if err := invocation.readParts(line.parts, getenv); err != nil {
		return nil, err
	}
	return invocation, nil
}

// borrowCommands gives a part without a command the next one's.
func borrowCommands(parts []part) {
	for at := len(parts) - 2; at >= 0; at-- {
		if len(parts[at].command) == 0 {
			parts[at].command = parts[at+1].command
		}
	}
}

// readParts makes a component of each part, or one for each group that its --het-group names.
func (i *Invocation) readParts(parts []part, getenv environment) error {
	for at, current := range parts {
		i.Step.ForSrun = append(i.Step.ForSrun, current.forSrun())
		if at > 0 {
			current.settings = append(parts[at-1].settings.carriedForward(), current.settings...)
			parts[at] = current
		}
		groups, err := namedGroups(current.settings.get(optHetGroup))
		if err != nil {
			return err
		}
		place := position{index: at, among: max(len(parts), len(groups)), group: at}
		if len(groups) == 0 {
			groups = []int{at}
		}
		for _, place.group = range groups {
			if err := i.readComponent(current, place, getenv); err != nil {
				return err
			}
		}
	}
	i.orderByGroup()
	return nil
}

// orderByGroup numbers ranks as srun does, by rising --het-group whatever the order on the line.
// A component without one counts by its position, so they must all have one.
func (i *Invocation) orderByGroup() {
	if !slices.ContainsFunc(i.Components, func(c Component) bool { return c.Request.HetGroups == nil }) {
		slices.SortStableFunc(i.Components, func(a, b Component) int { return a.Request.HetGroups[0] - b.Request.HetGroups[0] })
	}
}

func namedGroups(s setting) ([]int, error) {
	if !s.given() {
		return nil, nil
	}
	groups, err := idset.Parse(s.text)
	if err != nil || groups.Empty() || groups.Last() >= maxComponents {
		return nil, s.invalid(fmt.Errorf("give groups from 0 to %d, such as 0,2-3", maxComponents-1))
	}
	return groups.IDs(), nil
}

// A position is a component's place in the step and in a heterogeneous job.
type position struct{ index, among, group int }

func (i *Invocation) readComponent(p part, place position, getenv environment) error {
	if len(i.Components) == maxComponents {
		return usageErrorf("a step has at most %d components, counting each group of --het-group", maxComponents)
	}
	if place.among > 1 || place.group > 0 || getenv.value("SLURM_HET_SIZE") != "" {
		getenv = getenv.ofGroup(place.group)
	}
	i.Components = append(i.Components, Component{Command: p.command, Part: place.index})
	r := reader{position: place, getenv: getenv, invocation: i, component: &i.Components[len(i.Components)-1]}
	r.settings = append(getenv.appendSettings(make(settings, 0, 8+len(p.settings))), p.settings...)
	r.read()
	return r.err
}

// A reader turns one component's settings into its request. It keeps the first error and reads on,
// so that a rule needs no error path of its own.
type reader struct {
	settings
	position
	getenv     environment
	invocation *Invocation
	component  *Component
	err        error
}

func (r *reader) read() {
	if r.has(optEach) || r.has(optTable) {
		r.limitToOneTask()
	}
	r.keepExported()
	r.exportTyped()
	r.readForeignOptions()
	r.splitTresPerTask()
	r.readGPUs()
	r.readBinding()
	r.readCounts()
	r.readPlacement()
	r.readSharing()
	r.readMemory()
	r.readStreams()
	r.readSurroundings()
	r.readStep()
	r.readCommand()
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// check records a setting's bad value, if err says that it has one.
func (r *reader) check(s setting, err error) {
	if err != nil {
		r.fail(s.invalid(err))
	}
}

func (s setting) invalid(cause error) error {
	if s.origin == inherited {
		return fmt.Errorf("%s in the environment: %w", s, cause)
	}
	if glued, _, _ := strings.Cut(s.name()[1:]+s.text, "="); s.byLetter && len(glued) > len("n10") {
		if found, _ := findLong(glued); found.option != nil {
			return usageErrorf("unknown option -%s; did you mean --%s?", glued, found.option.name)
		}
	}
	return usageErrorf("%s: %v", s, cause)
}

// valueOf parses an option's value, and gives the zero value if it is absent or bad.
func valueOf[T any](r *reader, id id, parse func(string) (T, error)) (value T) {
	s := r.get(id)
	if !s.given() {
		return value
	}
	parsed, err := parse(s.text)
	if err != nil {
		r.check(s, err)
		return value
	}
	return parsed
}

// pointerTo is valueOf for an option whose zero differs from its absence.
func pointerTo[T any](r *reader, id id, parse func(string) (T, error)) *T {
	if !r.has(id) {
		return nil
	}
	return new(valueOf(r, id, parse))
}

// on reads a switch. A variable can say anything; the command line must say yes or no.
func (r *reader) on(id id) bool {
	if s := r.get(id); s.origin == inherited {
		return isOn(s.text)
	}
	return valueOf(r, id, parseSwitch)
}

// either settles two options that exclude each other. The stronger origin wins, and between two
// variables the first option, which is the more specific. Typing both is an error.
func (r *reader) either(first, second id) {
	a, b := r.get(first), r.get(second)
	switch {
	case !a.given() || !b.given():
	case a.origin == typed && b.origin == typed:
		r.fail(conflict(a, b))
	case a.origin >= b.origin:
		r.drop(second)
	default:
		r.drop(first)
	}
}

func conflict(a, b setting) error {
	return fmt.Errorf("%s and %s cannot be used together; leave one out", a, b)
}

func (r *reader) export(name, text string) {
	r.component.Variables = append(r.component.Variables, name+"="+text)
}

// exportTyped shows tasks the options that srun shows them, and corrects the variable that each overrode.
func (r *reader) exportTyped() {
	for _, s := range r.settings {
		if s.option.exports == "" || !s.onCommandLine() {
			continue
		}
		if s.option.value == "" {
			s.text = "1"
		}
		r.export(s.option.exports, s.text)
		if len(s.option.variables) > 1 && r.inherited(s.option.id).given() {
			r.export(r.inherited(s.option.id).variable, s.text)
		}
	}
}

func (r *reader) readCommand() {
	step := &r.invocation.Step
	switch {
	case len(r.component.Command) > 0 && r.on(optMultiProg):
		r.readMultiProg()
	case len(r.component.Command) > 0, step.DryRun != NoDryRun, step.MPI == "list", len(r.invocation.NeedsSlurm) > 0:
	case r.among > 1:
		r.fail(errors.New("the last component has no command; a lone colon among the arguments starts a new component"))
	default:
		r.fail(errors.New("no command to run; name one after the options, as in: glaunch -n 2 hostname"))
	}
}

func (r *reader) readMultiProg() {
	if r.among > 1 {
		r.fail(errors.New("--multi-prog cannot be used in a step of several components; list every program in its file"))
		return
	}
	programs, err := loadMultiProg(r.component.Command[0])
	if err != nil {
		r.fail(err)
		return
	}
	r.component.MultiProg, r.component.Command = programs, slices.Clip(r.component.Command[1:])
	if request := &r.component.Request; !request.Tasks.Given() && !request.TasksPerNode.Given() && !request.GPUs.TasksPerGPU.Given() {
		request.Tasks.Value = programs.impliedTasks()
	}
}
