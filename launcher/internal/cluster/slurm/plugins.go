package slurm

// This file finds out what the site's plugins do to a variable that the caller has set.
// The agents cannot tell, since they start without the caller's variables.

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"glaunch/launcher/internal/sys/process"
)

// callersValue stands for that in a PluginVariable.
const callersValue = "/glaunch-callers-value"

// A PluginVariable is one in which a plugin does not just leave the caller's value.
type PluginVariable struct {
	Name    string
	Pattern string // if it adds to the value, as to a path. Otherwise it replaces it
}

// Apply returns a variable's new setting, or a bare name for the node to set it anew.
func (v PluginVariable) Apply(value string) string {
	if v.Pattern == "" {
		return v.Name
	}
	return v.Name + "=" + strings.ReplaceAll(v.Pattern, callersValue, value)
}

// PluginSurvey learns how each variable that an agent's step gained is treated, once for the job.
type PluginSurvey struct {
	Client
	Srun    string
	SrunEnv []string

	mutex sync.Mutex
	seen  []string
	found []PluginVariable
}

// Add takes the NAME=value settings that a node's agent gained, and returns all that is known by now.
// It runs a step only for a name that is new, and not one of Slurm's own.
func (s *PluginSurvey) Add(gained []string, node NodeAllocation, job []NodeAllocation) ([]PluginVariable, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var unknown []string
	for _, setting := range gained {
		name, value, _ := strings.Cut(setting, "=")
		given, _ := process.Getenv(s.SrunEnv, name)
		switch {
		case slices.Contains(s.seen, name), name == "TMPDIR":
			continue
		case given != "":
			s.note(name, strings.Replace(value, given, callersValue, 1))
		case hasAnyPrefix(name, "SLINGSHOT_", "CUDA_MPS_", "OMPI_MCA_btl_openib_if_include", "DISPLAY", "XAUTHORITY"):
			s.note(name, value)
		default:
			unknown = append(unknown, name)
		}
	}
	if len(unknown) == 0 {
		return s.found, nil
	}
	seen, err := s.try(unknown, node, job)
	if err != nil {
		return nil, fmt.Errorf("srun does not show what the site's plugins do to %s: %w", strings.Join(unknown, ", "), err)
	}
	for _, name := range unknown {
		value, _ := process.Getenv(seen, name)
		s.note(name, value)
	}
	return s.found, nil
}

// IsPreset tells the variables with which srun steers an mpirun inside its tasks. It treats them as the caller's own.
func IsPreset(name string) bool {
	return hasAnyPrefix(name, "OMPI_MCA_plm_slurm_args", "PRTE_MCA_plm_slurm_args", "HYDRA_", "I_MPI_HYDRA_")
}

func (s *PluginSurvey) note(name, result string) {
	s.seen = append(s.seen, name)
	switch {
	case !strings.Contains(result, callersValue):
		s.found = append(s.found, PluginVariable{Name: name})
	case result != callersValue:
		s.found = append(s.found, PluginVariable{name, result})
	}
}

// try returns the variables of a task on the node whose caller had set these.
func (s *PluginSurvey) try(names []string, node NodeAllocation, job []NodeAllocation) ([]string, error) {
	env := slices.Clone(s.SrunEnv)
	for _, name := range names {
		env = append(env, name+"="+callersValue)
	}
	const firstLine = "GLAUNCH_END_OF_PROLOG=1" // what a prolog prints runs into the first variable
	args := slices.Concat([]string{"srun", "--prolog=none", "--epilog=none"}, AgentOptions([]NodeAllocation{node}, job), []string{"/usr/bin/env", "-0"})
	output, err := s.Supervisor.Output(process.Command{Path: s.Srun, Args: args, Env: append([]string{firstLine}, env...)}, 3*s.patience())
	return strings.Split(string(output), "\x00"), err
}
