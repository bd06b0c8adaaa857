package slurm

// This file finds the real srun.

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
