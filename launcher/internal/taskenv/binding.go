package taskenv

import (
	"cmp"
	"fmt"
	"strings"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/options"
)

// PIDPlaceholder stands for the task's process id in a verbose line, until it has one.
const PIDPlaceholder = "\x00pid\x00"

// describeCPUBinding reports the binding as srun does: a list as it was given, and a unit as the masks it came to.
func (s *Node) describeCPUBinding(own *variables) {
	report := s.componentOf(&s.Plan.Tasks[0]).CPUBind
	if !reportedAsGiven(report.Kind) {
		digits := s.maskDigits()
		report.Kind, report.List = "mask_cpu", s.Plan.Tasks[0].CPUs.Hex(digits)
		if s.Plan.Binding != engine.BindNone && len(s.Plan.Tasks) > 1 {
			report.List = joinTasks(s.Plan.Tasks, func(task *engine.Task) string { return task.CPUs.Hex(digits) })
		}
	}
	own.setBinding("SLURM_CPU_BIND", report, "")
}

func reportedAsGiven(kind string) bool { return kind == "none" || strings.Contains(kind, "_") }

// maskDigits is the width of a mask that covers the whole machine.
func (s *Node) maskDigits() int {
	highest := 0
	for _, core := range s.Hardware.Machine.Cores {
		highest = max(highest, core.CPUs.Last())
	}
	return highest/4 + 1
}

func (s *Node) describeMemoryBinding(own *variables) {
	component := s.componentOf(&s.Plan.Tasks[0])
	report := component.MemoryBind
	switch {
	case report.Kind == "" && !report.Verbose:
		if s.inherits("SLURM_MEM_BIND") {
			own.unset("SLURM_MEM_BIND", "SLURM_MEM_BIND_VERBOSE", "SLURM_MEM_BIND_TYPE", "SLURM_MEM_BIND_LIST", "SLURM_MEM_BIND_PREFER")
		}
	case component.PreferMemory:
		own.setBinding("SLURM_MEM_BIND", report, ",prefer")
		own.set("SLURM_MEM_BIND_PREFER", "prefer")
	default:
		own.setBinding("SLURM_MEM_BIND", report, "")
		s.unsetInherited(own, "SLURM_MEM_BIND_PREFER")
	}
}

// setBinding sets a binding and its three pieces, by which a nested step knows it for a report.
// A list too long for a variable is left out of both places, so that they still agree.
func (v *variables) setBinding(name string, report options.BindReport, modifier string) {
	verbosity := "quiet"
	if report.Verbose {
		verbosity = "verbose"
	}
	if report.List != "" {
		report.Kind += ":"
	}
	if len(report.List) > longestList {
		report.Kind, report.List = "", ""
	}
	v.set(name, strings.TrimSuffix(verbosity+modifier+","+report.Kind+report.List, ","))
	v.set(name+"_VERBOSE", verbosity)
	v.set(name+"_TYPE", report.Kind)
	v.set(name+"_LIST", report.List)
}

// VerboseLines returns what a task prints about its bindings before it starts, without line ends.
func (s *Node) VerboseLines(local int) (lines []string) {
	task := &s.Plan.Tasks[local]
	component := s.componentOf(task)
	if component.CPUBind.Verbose {
		lines = append(lines, s.bindLine("cpu-bind", cpuLabel(component.CPUBind.Kind), local, task.CPUs))
	}
	if component.MemoryBind.Verbose {
		lines = append(lines, s.bindLine("mem-bind", memoryLabel(component.MemoryBind.Kind), local, s.memoryOf(task)))
	}
	if component.GPUBindVerbose && !task.GPUs.Empty() {
		lines = append(lines, s.gpuLine(task))
	}
	return lines
}

func (s *Node) bindLine(what, label string, local int, mask idset.Set) string {
	action := " set"
	if label == "NONE" {
		action = ""
	}
	return fmt.Sprintf("%s=%s - %s, task %2d %2d [%s]: mask %s%s",
		what, label, s.Plan.Node, s.Plan.Tasks[local].Rank, local, PIDPlaceholder, strings.ToLower(mask.Hex(1)), action)
}

func cpuLabel(kind string) string {
	labels := map[string]string{"none": "NONE", "map_cpu": "MAP ", "rank_ldom": "LDRANK", "map_ldom": "LDMAP ", "mask_ldom": "LDMASK"}
	return cmp.Or(labels[kind], "MASK")
}

func memoryLabel(kind string) string {
	labels := map[string]string{"local": "LOC", "rank": "RANK", "map_mem": "MAP", "mask_mem": "MASK"}
	return cmp.Or(labels[kind], "NONE")
}

// memoryOf returns the NUMA nodes that the task can use: all of them when it is unbound.
func (s *Node) memoryOf(task *engine.Task) idset.Set {
	if !task.Memory.Empty() {
		return task.Memory
	}
	var all []int
	for _, core := range s.Hardware.Machine.Cores {
		all = append(all, core.NUMA)
	}
	return idset.Of(all...)
}
