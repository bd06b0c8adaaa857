// Package realsrun keeps steps off the cores and GPUs of the real srun's steps, which the ledger does not know.
// A job that has none pays for one look into the folder where Slurm's daemon keeps a socket for each step.
package realsrun

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/taskenv"
)

type watcher struct {
	env      slurm.Env
	mutex    sync.Mutex
	harmless map[string]bool // the steps that overlap, as those of other agents do
	busyWith []string        // all of the node's steps, when Slurm last said that one of them holds it
}

// Node is the whole plugin. The launcher places the step again, by the refusal's Foreign.
func Node() node.Plugin {
	w := &watcher{env: os.LookupEnv, harmless: map[string]bool{}}
	return node.Plugin{Name: "realsrun", Prepare: func(t *node.Tasks) (*node.Hooks, error) {
		if t.Host.Echo == 0 || t.Step.Programs[0].Overlaps { // only an agent that srun started knows its own step
			return nil, nil
		}
		return nil, w.check(t)
	}}
}

func (w *watcher) check(t *node.Tasks) error {
	all := w.env.StepsOnNode(t.Host.Site.SpoolDir)
	if len(all) == 0 {
		return nil
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	outer, _ := process.Getenv(t.Step.Programs[0].Env, taskenv.OuterStepVariable)
	steps := slices.DeleteFunc(slices.Clone(all), func(id string) bool { return id == outer || w.harmless[id] })
	if len(steps) == 0 {
		return nil
	}
	held, steps := w.tasksOf(steps, t.Hardware)
	held.Node = t.Part.Plan.Node
	if !held.CPUs.Meets(t.Part.Plan.CPUs) && !held.GPUs.Meets(t.Part.Plan.GPUs) || !w.anyHolds(t, all) {
		return nil
	}
	refusal := protocol.Errorf(protocol.ErrUnavailable, "the real srun's step %s holds CPUs %s on %s", strings.Join(steps, ", "), held.CPUs, held.Node)
	refusal.Foreign = &held
	return refusal
}

// anyHolds asks Slurm, since nothing shows whether a step has --overlap.
func (w *watcher) anyHolds(t *node.Tasks, steps []string) bool {
	if slices.Equal(steps, w.busyWith) {
		return true
	}
	if !(slurm.Client{Env: w.env, Supervisor: t.Supervisor}).NodeIsIdle(t.Hardware.HetGroup) {
		w.busyWith = steps
		return true
	}
	for _, id := range steps {
		w.harmless[id] = true
	}
	return false
}

// tasksOf finds the steps' living tasks. glaunch's own have variables like theirs, but also a mark.
func (w *watcher) tasksOf(steps []string, hardware *engine.Node) (held engine.Holding, living []string) {
	for _, pid := range process.Unmarked() {
		folder := "/proc/" + strconv.Itoa(pid)
		settings, _ := os.ReadFile(folder + "/environ") // another user's cannot be read
		environ := strings.Split(string(settings), "\x00")
		env := slurm.Env(func(name string) (string, bool) { return process.Getenv(environ, name) })
		id := env.Get("SLURM_STEP_ID")
		if env.Number("SLURM_TASK_PID") != pid || env.LeaderID() != w.env.LeaderID() || env.NodeName() != w.env.NodeName() || !slices.Contains(steps, id) {
			continue
		}
		if command, _ := os.ReadFile(folder + "/cmdline"); bytes.Contains(command, []byte(protocol.ShimMode)) {
			w.harmless[id] = true
			continue
		}
		held.CPUs, held.GPUs = held.CPUs.Union(affinity(pid).Intersect(hardware.CPUs)), held.GPUs.Union(gpusOf(env, hardware))
		if !slices.Contains(living, id) {
			living = append(living, id)
		}
	}
	return held, living
}

func affinity(pid int) idset.Set {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	_, rest, _ := strings.Cut(string(status), "Cpus_allowed_list:\t")
	list, _, _ := strings.Cut(rest, "\n")
	cpus, _ := idset.Parse(list)
	return cpus
}

func gpusOf(task slurm.Env, hardware *engine.Node) idset.Set {
	ids, _ := idset.Parse(task.Get("SLURM_STEP_GPUS"))
	return idset.Of(slices.DeleteFunc(hardware.GPUs.IDs(), func(at int) bool { return !ids.Has(hardware.Machine.GPUs[at].SlurmID) })...)
}
