package taskenv

import (
	"slices"
	"strings"

	"glaunch/launcher/internal/sys/process"
)

// asPluginsLeave changes the variables that the site's plugins add to. Those that they replace it drops, for each node to set its own.
func (s *Placed) asPluginsLeave(env []string) []string {
	var changes []string
	for _, variable := range s.PluginVariables {
		if value, set := process.Getenv(env, variable.Name); set {
			changes = append(changes, variable.Apply(value))
		}
	}
	if changes == nil {
		return env
	}
	return overlay(env, changes)
}

// exported returns what --export lets through of the caller's environment, and what it adds.
func (s *Placed) exported(component int) []string {
	export := s.Invocation.Components[component].Export
	if !export.Minimal && len(export.Named) == 0 {
		return s.Caller
	}
	named := map[string]bool{}
	var assigned []string
	for _, entry := range export.Named {
		if name := nameOf(entry); name == entry {
			named[name] = true
		} else {
			assigned = append(assigned, entry)
		}
	}
	if !export.Minimal {
		return overlay(overlay(nil, assigned), slices.Clone(s.Caller)) // with ALL, as in srun, the caller's value wins
	}
	kept := slices.DeleteFunc(slices.Clone(s.Caller), func(entry string) bool { return !alwaysExported(entry) && !named[nameOf(entry)] })
	return overlay(kept, assigned)
}

func alwaysExported(entry string) bool {
	return strings.HasPrefix(entry, "SLURM") || strings.HasPrefix(entry, "_SLURM_SPANK_OPTION_") || strings.HasPrefix(entry, "GLAUNCH_")
}

// preserveCounts is -E: the caller's counts stand, where it has them.
func (s *Placed) preserveCounts(own *variables) {
	for _, name := range [...]string{"SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NNODES", "SLURM_TASKS_PER_NODE", "SLURM_THREADS_PER_CORE"} {
		if value, set := process.Getenv(s.Caller, name); set {
			own.set(name, value)
		}
	}
}
