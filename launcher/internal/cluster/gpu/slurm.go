package gpu

// This file finds out which variables Slurm looks after on a node. gres.conf decides that, but may be
// unreadable or leave it to detection, so the agents' step starts with a placeholder in each.

import "glaunch/engine/topology"

const (
	placeholder      = "left-by-slurm"
	placeholdersFlag = "GLAUNCH_GPU_PLACEHOLDERS"
	// OpenCLVariable is the one of Slurm's four that no vendor's own runtime needs.
	OpenCLVariable = "GPU_DEVICE_ORDINAL"
)

// SlurmsVariables are those that Slurm may set to a task's GPUs.
func SlurmsVariables() []string {
	return []string{cudaVariable, rocrVariable, levelZeroVariable, OpenCLVariable}
}

// Placeholders are the settings that srun must be given for ReadVariables to work in its tasks.
func Placeholders() []string {
	settings := []string{placeholdersFlag + "=1"}
	for _, name := range SlurmsVariables() {
		settings = append(settings, name+"="+placeholder)
	}
	return settings
}

// ReadVariables tells what Slurm did to the placeholders. In a step without GPUs, a value can only be a plugin's.
func ReadVariables(getenv func(string) (string, bool)) (found topology.GPUVariables) {
	_, found.Known = getenv(placeholdersFlag)
	if !found.Known {
		return found
	}
	hasGPUs := false
	for _, name := range []string{"SLURM_STEP_GPUS", "SLURM_SHARDS_ON_NODE", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"} {
		_, set := getenv(name)
		hasGPUs = hasGPUs || set
	}
	for _, name := range SlurmsVariables() {
		switch value, set := getenv(name); {
		case !set:
			found.Unset = append(found.Unset, name)
		case value != placeholder && hasGPUs:
			found.Set = append(found.Set, name)
		}
	}
	return found
}

func withoutPlaceholders(getenv func(string) (string, bool)) func(string) (string, bool) {
	return func(name string) (string, bool) {
		if value, set := getenv(name); value != placeholder {
			return value, set
		}
		return "", false
	}
}
