package taskenv

import (
	"slices"
	"strings"
)

// exported returns what --export lets through of the caller's environment, and what it adds.
func (s *Step) exported(component int) []string {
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

// userValue returns a variable as --export passes it to a component's tasks.
func (s *Step) userValue(component int, name string) (string, bool) {
	export := s.Invocation.Components[component].Export
	value, set := lookup(s.Caller, name)
	if set && !export.Minimal {
		return value, true
	}
	if assigned, found := lookup(export.Named, name); found {
		return assigned, true
	}
	if slices.Contains(export.Named, name) {
		return value, set
	}
	return "", false
}

// preserveCounts is -E: the caller's counts stand, where it has them.
func (s *Step) preserveCounts(own *variables) {
	for _, name := range [...]string{"SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NNODES", "SLURM_TASKS_PER_NODE", "SLURM_THREADS_PER_CORE"} {
		if value, set := lookup(s.Caller, name); set {
			own.set(name, value)
		}
	}
}
