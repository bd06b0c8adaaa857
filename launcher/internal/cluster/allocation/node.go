// Package allocation finds what a job may use: this machine, or the nodes that a user describes.
package allocation

import (
	"errors"
	"fmt"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/cluster/gpu"
	"glaunch/launcher/internal/sys/helpers"
	"glaunch/launcher/internal/sys/process"
)

const (
	timeLimitVariable = "GLAUNCH_NVML_TIMEOUT"
	defaultTimeLimit  = 20 * time.Second // idle GPUs without persistence mode take seconds each to wake
)

// ThisNode returns this machine, as far as the caller's affinity and visible GPUs reach.
// The hardware is kept in cacheDir for later calls; with "" nothing is written.
func ThisNode(name string, getenv func(string) (string, bool), cacheDir string, supervisor *process.Supervisor) (engine.Node, error) {
	cpus, err := affinity()
	if err != nil {
		return engine.Node{}, err
	}
	return caller{root: "/", cpus: cpus, getenv: getenv, findHelper: findNVMLHelper, supervisor: supervisor}.node(name, cacheDir)
}

func findNVMLHelper() (string, error) { return helpers.Find("glaunch-nvml") }

// caller is a process that looks at its machine.
type caller struct {
	root       string // holds sys, proc and dev, and ends in a slash
	cpus       idset.Set
	getenv     func(string) (string, bool)
	findHelper func() (string, error)
	supervisor *process.Supervisor
}

// hardware is what all the callers on a machine have in common.
type hardware struct {
	Online     idset.Set
	Cores      []topology.Core
	MemoryOnly idset.Set
	MemoryMB   int64
	GPUs       gpu.Inventory
}

func (c caller) node(name, cacheDir string) (engine.Node, error) {
	env := gpu.ReadEnvironment(c.getenv)
	found, err := c.hardware(env, cacheDir)
	if err != nil {
		return engine.Node{}, err
	}
	gpus, visible := found.GPUs.Select(env)
	machine := &topology.Machine{Cores: found.Cores, GPUs: gpus, MemoryOnly: found.MemoryOnly}
	node := engine.Node{Name: name, Machine: machine, CPUs: c.cpus, GPUs: visible, MemoryMB: found.MemoryMB, GPUVariables: gpu.ReadVariables(c.getenv)}
	node.Ports, _ = c.getenv("SLURM_STEP_RESV_PORTS")
	node.VNIs, _ = c.getenv("SLINGSHOT_VNIS")
	return node, nil
}

func (c caller) hardware(env gpu.Environment, cacheDir string) (hardware, error) {
	online := onlineCPUs(c.root).Union(c.cpus)
	update := func(known hardware) (hardware, error) { return c.update(known, online, env) }
	if cacheDir == "" {
		return update(hardware{})
	}
	isCurrent := func(known hardware) bool { return known.Online.Equal(online) && known.GPUs.Covers(env) }
	return cacheIn(cacheDir, c.root).get(isCurrent, update)
}

// update keeps the GPUs across a CPU's hot-plug, since running steps hold them by position.
func (c caller) update(known hardware, online idset.Set, env gpu.Environment) (hardware, error) {
	limit, err := helperTimeLimit(c.getenv)
	if err != nil {
		return known, err
	}
	if !known.Online.Equal(online) {
		known.Online, known.Cores = online, readCores(c.root, online)
		known.MemoryOnly = readMemoryOnly(c.root, known.Cores)
	}
	if known.MemoryMB, err = memoryMB(); err != nil {
		return known, err
	}
	probe := gpu.Probe{Root: c.root, FindHelper: c.findHelper, Supervisor: c.supervisor, TimeLimit: limit, Affinity: c.cpus}
	known.GPUs, err = known.GPUs.Extend(env, probe)
	return known, err
}

func helperTimeLimit(getenv func(string) (string, bool)) (time.Duration, error) {
	text, _ := getenv(timeLimitVariable)
	if text == "" {
		return defaultTimeLimit, nil
	}
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 0 && seconds <= 3600 {
		return time.Duration(seconds * float64(time.Second)), nil
	}
	return 0, fmt.Errorf("%s is %.40q; give a number of seconds from 0 to 3600, or unset it", timeLimitVariable, text)
}

func memoryMB() (int64, error) {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return 0, fmt.Errorf("cannot read this machine's memory size: %w", err)
	}
	return int64(info.Totalram * uint64(info.Unit) >> 20), nil
}

// affinity grows its mask until the kernel's fits. unix.CPUSet ends at 1,024 CPUs.
func affinity() (idset.Set, error) {
	for size := 16; ; size *= 2 {
		words := make([]uint64, size)
		_, _, errno := unix.RawSyscall(unix.SYS_SCHED_GETAFFINITY, 0, uintptr(8*size), uintptr(unsafe.Pointer(&words[0])))
		if errno == 0 {
			return idset.FromWords(words), nil
		}
		if !errors.Is(errno, unix.EINVAL) || 64*size > idset.MaxID {
			return idset.Set{}, fmt.Errorf("cannot read this process's CPU affinity: %w", errno)
		}
	}
}
