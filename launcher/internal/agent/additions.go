package agent

// This file gives tasks the variables that Slurm and the site's plugins add to a step on this node.

import (
	"fmt"
	"hash/fnv"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/sys/process"
)

// addedVariable has a checksum of each setting that a task got from its node, so that
// a step which it starts on another node does not take them for the user's own.
const addedVariable = "GLAUNCH_FROM_NODE"

// additions are what the agents' step has here that srun was not given.
type additions struct {
	slurms []string // these win, as they do under srun
	others []addition
}

// addition yields to a caller who has changed the variable from what srun was given.
type addition struct {
	name, setting string
	given         string
	wasGiven      bool
}

// findAdditions leaves extended variables out if the site has a TaskProlog. That runs for each task, and would extend a path twice.
func findAdditions(given, own []string, hasProlog bool) (found additions) {
	for _, setting := range own {
		name, value, _ := strings.Cut(setting, "=")
		before, wasGiven := process.Getenv(given, name)
		switch {
		case wasGiven && (before == value || hasProlog && extends(value, before)) || slurm.DescribesAStep(name):
		case strings.HasPrefix(name, "SLURM"):
			found.slurms = append(found.slurms, setting)
		default:
			found.others = append(found.others, addition{name, setting, before, wasGiven})
		}
	}
	if _, set := process.Getenv(own, "TMPDIR"); set && !slices.ContainsFunc(found.others, func(a addition) bool { return a.name == "TMPDIR" }) {
		found.others = append(found.others, addition{name: "TMPDIR", setting: "TMPDIR=/tmp"})
	}
	return found
}

// extends tells whether a list or a path holds all of an earlier one.
func extends(value, before string) bool {
	return before == "" || slices.ContainsFunc([]string{":", " ", ",", "/"}, func(separator string) bool {
		return strings.Contains(separator+value+separator, separator+before+separator)
	})
}

// apply appends to a caller's variables.
func (a additions) apply(env []string) []string {
	inherited, _ := process.Getenv(env, addedVariable)
	var sums []string
	for _, added := range a.others {
		value, set := process.Getenv(env, added.name)
		unchanged := set == added.wasGiven && value == added.given
		if unchanged || set && strings.Contains(inherited, checksum(added.name+"="+value)) {
			env = append(env, added.setting)
			if added.setting != "TMPDIR=/tmp" {
				sums = append(sums, checksum(added.setting))
			}
		}
	}
	if len(sums) > 0 {
		env = append(env, addedVariable+"="+strings.Join(sums, ","))
	}
	return append(env, a.slurms...)
}

func checksum(setting string) string {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(setting))
	return fmt.Sprintf("%08x", hash.Sum32())
}

// withUsableTMPDIR makes the folder that the caller's TMPDIR names, as Slurm's daemon would.
func withUsableTMPDIR(env []string) []string {
	dir, _ := process.Getenv(env, "TMPDIR")
	if !strings.HasPrefix(dir, "/") || os.MkdirAll(dir, 0o700) == nil && unix.Access(dir, unix.W_OK|unix.X_OK) == nil {
		return env
	}
	return append(env, "TMPDIR=/tmp")
}
