package slurm

// This file finds the real srun, and words the step that starts the agents.

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const srunVariable = "GLAUNCH_SRUN"

// FindSrun returns the first srun on PATH that is not glaunch under that name, or else the one beside scontrol.
func FindSrun(env Env) (string, error) {
	if named := env.Get(srunVariable); named != "" {
		if !isRealSrun(named) {
			return "", errors.New(srunVariable + " is " + strconv.Quote(named) + ", which is not Slurm's srun; give that program's path, or unset it")
		}
		return filepath.Abs(named)
	}
	folders := filepath.SplitList(env.Get("PATH"))
	for _, folder := range folders {
		if scontrol, err := filepath.EvalSymlinks(filepath.Join(folder, "scontrol")); err == nil {
			folders = append(folders, filepath.Dir(scontrol))
		}
	}
	for _, folder := range folders {
		if path := filepath.Join(folder, "srun"); filepath.IsAbs(path) && isRealSrun(path) {
			return path, nil
		}
	}
	return "", errors.New("there is no real srun on PATH; add Slurm's folder, or set " + srunVariable)
}

func isRealSrun(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && unix.Access(path, unix.X_OK) == nil && !isGlaunch(path)
}

// StepGroups splits nodes of a job into those that one step can span with all their GPUs. Slurm 22.05 refuses
// a --gres above the count on the job's smallest node, and gives an overlapping step only part of a total.
func StepGroups(shares, job []Share) (groups [][]Share) {
	fewest, common := fewestGPUs(job), map[int]int{}
	for _, share := range shares {
		index, found := common[share.HetGroup]
		if richer := share.GPUs > fewest[share.HetGroup]; richer || !found {
			if index, groups = len(groups), append(groups, nil); !richer {
				common[share.HetGroup] = index
			}
		}
		groups[index] = append(groups[index], share)
	}
	return groups
}

// fewestGPUs is by component.
func fewestGPUs(job []Share) map[int]int {
	fewest := map[int]int{}
	for _, share := range job {
		if known, found := fewest[share.HetGroup]; !found || share.GPUs < known {
			fewest[share.HetGroup] = share.GPUs
		}
	}
	return fewest
}

// AgentOptions asks srun for one task on each of a group's nodes that sees all of
// the job there, keeps no other step waiting, and outlasts the failure of another.
func AgentOptions(group, job []Share) []string {
	count := strconv.Itoa(len(group))
	options := []string{
		"--job-name=glaunch", "--nodelist=" + nodeList(group), "--nodes=" + count, "--ntasks=" + count, "--ntasks-per-node=1",
		"--overlap", "--whole", "--mem=0", "--cpu-bind=none", "--mpi=none",
		"--kill-on-bad-exit=0", "--wait=0", "--no-kill", "--export=ALL", "--chdir=/",
	}
	if job[len(job)-1].HetGroup > 0 {
		options = append(options, "--het-group="+strconv.Itoa(group[0].HetGroup))
	}
	if group[0].GPUs > 0 {
		options = append(options, gpuOption(group, job))
	}
	return options
}

// gpuOption names the GPUs, since a step that does not gets only those that the job asked for.
func gpuOption(group, job []Share) string {
	own := group[0]
	if own.GPUs > fewestGPUs(job)[own.HetGroup] {
		return "--gpus=" + strconv.Itoa(own.GPUs)
	}
	return "--gres=gpu:" + strconv.Itoa(own.GPUs)
}

// AgentEnvironment drops the script's requests, which could shrink the agents' step, and its view of the first node.
func AgentEnvironment(environ []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return shapesAStep(name) && !identifiesTheJob(name)
	})
}

func shapesAStep(name string) bool {
	return hasAnyPrefix(name, "SLURM", "_SLURM", "SRUN_") ||
		strings.HasSuffix(name, "_VISIBLE_DEVICES") || name == "GPU_DEVICE_ORDINAL" || name == "ZE_AFFINITY_MASK"
}

func identifiesTheJob(name string) bool {
	return hasAnyPrefix(name, "SLURM_JOB_ID", "SLURM_JOBID", "SLURM_JOB_NODELIST", "SLURM_HET_SIZE", "SLURM_NODE_ALIASES",
		"SLURM_CONF", "SLURM_CLUSTER_NAME", "SLURM_WORKING_CLUSTER", "SLURM_STEPMGR", "SLURM_JWT", "SLURM_SACK")
}

func hasAnyPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// ReportsFailedTask recognises "srun: error: n2: task 1: Exited with exit code 2".
func ReportsFailedTask(line string) bool {
	return strings.HasPrefix(line, "srun: error: ") && strings.Contains(line, ": task")
}

// isGlaunch also knows a copy, another release, and a script that only runs glaunch.
func isGlaunch(path string) bool {
	self, _ := os.Stat("/proc/self/exe")
	if info, _ := os.Stat(path); os.SameFile(self, info) {
		return true
	}
	content, _ := os.ReadFile(path)
	return slices.ContainsFunc([]string{"glaunch/launcher/internal/", `glaunch "$@"`, `glaunch" "$@"`}, func(sign string) bool {
		return bytes.Contains(content, []byte(sign))
	})
}
