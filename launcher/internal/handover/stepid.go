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

// TaskPrologFor is this program, or "" where a plugin may have put the task in a container, in which glaunch is not.
func TaskPrologFor(invocation *options.Invocation) string {
	mayHideGlaunch := func(reason string) bool {
		return strings.Contains(reason, "site plugin") || strings.Contains(strings.ToLower(reason), "container")
	}
	if slices.ContainsFunc(invocation.NeedsSlurm, mayHideGlaunch) || len(invocation.Components) > 1 || invocation.Components[0].TaskProlog != "" {
		return ""
	}
	self, _ := os.Executable() // without it, the tasks keep Slurm's id
	return self
}

// renumbering returns the options that put the ledger's id in the names of files.
func renumbering(component *options.Component, id int) (added []string) {
	for _, stream := range [...][2]string{{"--input=", component.Input}, {"--output=", component.Output}, {"--error=", component.Error}} {
		if filled := withStepInName(stream[1], id); filled != stream[1] {
			added = append(added, stream[0]+filled)
		}
	}
	return added
}

// withStepInName fills in the step's part of a file's name.
func withStepInName(name string, id int) string {
	if !strings.Contains(name, "%") {
		return name
	}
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
		return name
	}
	if _, err := strconv.Atoi(filled); err == nil { // srun would take it for a rank
		filled = "./" + filled
	}
	return filled
}

const widestField = 10
