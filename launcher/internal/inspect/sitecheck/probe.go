package sitecheck

// This file is the task that both launchers run, and the reader of what it prints.

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/sys/process"
)

const (
	// linePrefix tells the probe's lines from those of a site's prolog.
	linePrefix = "glaunch-probe "
	// longestText keeps a line, even with every byte escaped, under the 1,024 bytes at which srun splits it.
	longestText = 100
)

// task maps a property, such as "CPUs" or "$HOME", to its value.
type task map[string]string

// Probe prints what this process was given, a property to a line.
func Probe(supervisor *process.Supervisor, out io.Writer) error {
	own := task{}
	describeProcess(own)
	describeLimits(own, supervisor)
	describeGPUs(own, os.Getenv, "/dev")
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		own["$"+name] = value
	}
	if sbatch := os.Getenv("GLAUNCH_SBATCH"); sbatch != "" && own["$PATH"] != "" { // glaunch puts that first, to keep its offer of PMI out of the next job
		own["$PATH"] = strings.Replace(own["$PATH"], filepath.Dir(sbatch)+":", "", 1)
	}
	return own.write(out, os.Getenv("SLURM_PROCID"))
}

func (t task) write(out io.Writer, rank string) error {
	for _, property := range slices.Sorted(maps.Keys(t)) {
		if _, err := fmt.Fprintf(out, "%s%s %q %q\n", linePrefix, rank, shorten(property), shorten(t[property])); err != nil {
			return err
		}
	}
	return nil
}

func shorten(text string) string {
	if len(text) <= longestText {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%s... (%x)", text[:longestText-16], sum[:4])
}

// readTasks returns each rank's properties.
func readTasks(output string) map[int]task {
	tasks := map[int]task{}
	for line := range strings.Lines(output) {
		var rank int
		var property, value string
		if _, err := fmt.Sscanf(line, linePrefix+"%d %q %q", &rank, &property, &value); err != nil {
			continue
		}
		if tasks[rank] == nil {
			tasks[rank] = task{}
		}
		tasks[rank][property] = value
	}
	return tasks
}

// describeProcess leaves empty what the kernel does not show, which is then alike under both launchers.
func describeProcess(own task) {
	own["node"], _ = os.Hostname()
	own["directory"], _ = unix.Getwd()
	for property, field := range map[string]string{
		"CPUs": "Cpus_allowed_list", "memory nodes": "Mems_allowed_list", "umask": "Umask", "user": "Uid", "group": "Gid", "groups": "Groups",
	} {
		own[property] = find("/proc/self/status", `(?m)^`+field+`:\s*?(\S.*)?$`)
	}
	own["memory policy"] = find("/proc/self/numa_maps", `^\S+ (\S+)`)
	own["job's cgroup"] = find("/proc/self/cgroup", `(/.*)/step_`)
	own["nice value"] = strconv.Itoa(process.Nice())
	var tmp unix.Stat_t
	if unix.Stat("/tmp", &tmp) == nil {
		own["/tmp"] = fmt.Sprintf("inode %d of device %d", tmp.Ino, tmp.Dev)
	}
}

func find(path, pattern string) string {
	content, _ := os.ReadFile(path)
	if match := regexp.MustCompile(pattern).FindSubmatch(content); match != nil {
		return strings.Join(strings.Fields(string(match[1])), " ")
	}
	return ""
}

func describeLimits(own task, supervisor *process.Supervisor) {
	for _, resource := range process.Resources() {
		own["limit "+resource.Name] = "unlimited"
		if soft := supervisor.CallerLimits([]int{resource.Number})[0].Soft; soft != unix.RLIM_INFINITY {
			own["limit "+resource.Name] = strconv.FormatUint(soft, 10)
		}
	}
	delete(own, "limit RSS") // srun sets it to the step's memory, and Linux ignores it
}

// A gpuVariable lists the GPUs that a task should use, by their place among the device files that it can open.
type gpuVariable struct{ name, devices string }

func gpuVariables() []gpuVariable {
	return []gpuVariable{
		{"CUDA_VISIBLE_DEVICES", "nvidia[0-9]*"}, {"ROCR_VISIBLE_DEVICES", "dri/renderD*"},
		{"ZE_AFFINITY_MASK", "dri/renderD*"}, {"GPU_DEVICE_ORDINAL", "dri/renderD*"},
	}
}

// describeGPUs names the devices themselves. Where Slurm confines a step to some, their numbers start again from 0.
func describeGPUs(own task, getenv func(string) string, dev string) {
	for _, variable := range gpuVariables() {
		if getenv(variable.name) == "" {
			continue
		}
		devices := usableDevices(filepath.Join(dev, variable.devices))
		gpus := strings.Split(getenv(variable.name), ",")
		for at, gpu := range gpus {
			if index, err := strconv.Atoi(gpu); err == nil && index >= 0 && index < len(devices) {
				gpus[at] = filepath.Base(devices[index])
			}
		}
		own["GPUs"] = strings.Join(gpus, ",")
		return
	}
}

func usableDevices(pattern string) []string {
	paths, _ := filepath.Glob(pattern)
	slices.SortStableFunc(paths, func(a, b string) int { return len(a) - len(b) }) // nvidia9 before nvidia10
	return slices.DeleteFunc(paths, func(path string) bool {
		device, err := os.Open(path)
		return err != nil || device.Close() != nil
	})
}
