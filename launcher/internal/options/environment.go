package options

import (
	"slices"
	"strconv"
	"strings"
)

// environment looks up the caller's variables.
type environment func(string) (string, bool)

func (getenv environment) value(name string) string {
	text, _ := getenv(name)
	return text
}

// ofGroup is the environment as one group of a heterogeneous job or step sees it.
func (getenv environment) ofGroup(group int) environment {
	number := strconv.Itoa(group)
	return func(name string) (string, bool) {
		for _, infix := range [...]string{"_HET_GROUP_", "_PACK_GROUP_"} {
			if text, set := getenv(name + infix + number); set {
				return text, true
			}
		}
		return getenv(name)
	}
}

// appendSettings adds what the variables ask of a step.
func (getenv environment) appendSettings(all settings) settings {
	for o, class := range allOptions {
		for _, name := range slices.Backward(o.variablesRead(class)) {
			if text, set := getenv.request(o, name); set {
				all = append(all, setting{option: o, text: text, variable: name, origin: inherited, class: class})
				break
			}
		}
	}
	return all
}

// request returns a variable's value if it is a request. An empty one is not, except to a switch:
// scripts make them by accident, with lines like "export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK".
func (getenv environment) request(o *option, name string) (string, bool) {
	text, set := getenv(name)
	if set && getenv.setByParent(o.id, text) {
		text = getenv.value(exportedPrefix + name)
	}
	return text, set && (text != "" || o.value == "" || o.is(optional))
}

// NotePlugins adds to NeedsSlurm the options of site plugins that the job was submitted with.
// They show only as variables whose names cannot be known beforehand, so Parse cannot see them.
func (i *Invocation) NotePlugins(environ []string) {
	for _, entry := range environ {
		if !strings.HasPrefix(entry, "_SLURM_SPANK_OPTION_") && !strings.HasPrefix(entry, "SLURM_SPANK_") {
			continue
		}
		if name, text, _ := strings.Cut(entry, "="); text != "" {
			i.needSlurm(shown(name) + " is for a site plugin, which acts only on Slurm's own steps")
		}
	}
}

func (i *Invocation) needSlurm(reason string) { i.NeedsSlurm = appendNew(i.NeedsSlurm, reason) }

func (i *Invocation) warn(warning string) { i.Warnings = appendNew(i.Warnings, warning) }

func appendNew(list []string, text string) []string {
	if slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}
