package handover

// This file gives a step the ledger's id in place of Slurm's, which counts apart and so repeats those of glaunch's steps.

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"glaunch/launcher/internal/options"
)

// StepVariable makes glaunch, called with no argument, the task prolog that sets the id. srun passes SLURM_* on whatever --export says.
const StepVariable = "SLURM_GLAUNCH_STEP_ID"

// TaskProlog is what that prolog prints.
func TaskProlog(id string) string {
	return fmt.Sprintf("export SLURM_STEP_ID=%s\nexport SLURM_STEPID=%[1]s\nunset %s\n", id, StepVariable)
}

// renumber returns srun's arguments. invocation is nil if they are not understood.
func (s *srunChild) renumber(args []string, invocation *options.Invocation) []string {
	if invocation == nil {
		return args
	}
	args = slices.Clone(args)
	for _, c := range invocation.Components {
		args = withStepInName(args, "--output=", c.Output, s.id)
		args = withStepInName(args, "--error=", c.Error, s.id)
		args = withStepInName(args, "--input=", c.Input, s.id)
	}
	self, err := os.Executable()
	s.renumbered = err == nil && s.takesTaskProlog(invocation)
	if !s.renumbered {
		return args
	}
	return append([]string{"--task-prolog=" + self}, args...)
}

// takesTaskProlog is false where a plugin may have put the task in a container, in which glaunch is not,
// and for --async, which tells the user Slurm's id.
func (s *srunChild) takesTaskProlog(invocation *options.Invocation) bool {
	mayHideGlaunch := func(reason string) bool {
		return strings.Contains(reason, "SPANK") || strings.Contains(strings.ToLower(reason), "container") || strings.Contains(reason, "--async")
	}
	return s.Invocation.Unknown == nil && !slices.ContainsFunc(s.Invocation.NeedsSlurm, mayHideGlaunch) &&
		len(invocation.Components) == 1 && invocation.Components[0].TaskProlog == ""
}

func (s *srunChild) environment() []string {
	if !s.renumbered {
		return os.Environ()
	}
	return append(os.Environ(), StepVariable+"="+strconv.Itoa(s.id))
}

// withStepInName fills in the step's part of a file's name. A name that came from a variable becomes an option.
func withStepInName(args []string, option, name string, id int) []string {
	filled := regexp.MustCompile(`%\d*.`).ReplaceAllStringFunc(name, func(field string) string {
		digits := field[1 : len(field)-1]
		width, _ := strconv.Atoi(digits)
		switch field[len(field)-1] {
		case 's':
			return fmt.Sprintf("%0*d", min(width, widestField), id)
		case 'J':
			return fmt.Sprintf("%%%sj.%d", digits, id)
		}
		return field
	})
	if filled == name || strings.Contains(name, `\`) { // a backslash turns the fields off
		return args
	}
	if _, err := strconv.Atoi(filled); err == nil { // srun would take it for a rank
		filled = "./" + filled
	}
	at := slices.IndexFunc(args, func(arg string) bool {
		return arg == name || strings.HasPrefix(arg, "-") && strings.HasSuffix(arg, name)
	})
	if at < 0 {
		return append([]string{option + filled}, args...)
	}
	args[at] = strings.TrimSuffix(args[at], name) + filled
	return args
}

const widestField = 10
