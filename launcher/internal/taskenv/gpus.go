package taskenv

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/cluster/gpu"
)

const (
	cudaDevices = "CUDA_VISIBLE_DEVICES"
	rocmDevices = "ROCR_VISIBLE_DEVICES"
	zeDevices   = "ZE_AFFINITY_MASK"
)

// visibility has the variable that hides each vendor's GPUs, and its value that hides them all.
var visibility = [...]struct {
	vendor         topology.Vendor
	variable, none string
}{{topology.NVIDIA, cudaDevices, ""}, {topology.AMD, rocmDevices, ""}, {topology.Intel, zeDevices, gpu.NoIntelGPU}}

func (s *Node) describeStepGPUs(own *variables) {
	gpus := s.Hardware.Machine.GPUs
	if s.Plan.GPUs.Empty() {
		s.unsetInherited(own, "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE")
	} else {
		own.set("SLURM_STEP_GPUS", joinGPUs(gpus, s.Plan.GPUs, slurmID))
		own.setNumber("SLURM_GPUS_ON_NODE", s.Plan.GPUs.Len())
	}
	if s.Hardware.GPUVariables.Known {
		own.unset(s.Hardware.GPUVariables.Unset...)
	} else {
		s.clearOtherFilters(own, gpus)
	}
	s.dropOtherGRES(own)
}

// dropOtherGRES takes the job's NICs, shards and MPS from a step that names its GRES, since it then
// gets no others. No step gets the NICs that only came with an exclusive node, though the script has them.
func (s *Node) dropOtherGRES(own *variables) {
	const stepNICs = "SLURM_STEP_NICS"
	namesGRES, hasNICs := s.componentOf(&s.Plan.Tasks[0]).NamesGRES, s.inherits(stepNICs)
	if hasNICs && namesGRES || !hasNICs && s.inherits("SLURM_JOB_NICS") {
		own.unset(stepNICs, "OMPI_MCA_btl_openib_if_include")
	}
	if namesGRES && s.Plan.GPUs.Empty() {
		s.unsetInherited(own, "SLURM_SHARDS_ON_NODE", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE")
	}
}

// clearOtherFilters deals with the inherited variables that showGPUs will not set on a node that Slurm does not describe.
func (s *Node) clearOtherFilters(own *variables, gpus []topology.GPU) {
	switch {
	case len(gpus) == 0: // they describe the caller's node, or GPUs that the job does not have
		for _, kind := range visibility {
			if s.inherits(kind.variable) {
				own.set(kind.variable, kind.none)
			}
		}
	case hasVendor(gpus, topology.AMD): // these index what ROCR_VISIBLE_DEVICES leaves, so would filter twice
		s.unsetInherited(own, cudaDevices, "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
	}
}

// showGPUs gives the task its GPUs as Slurm would on this node.
func (s *Node) showGPUs(own *variables, task *engine.Task) {
	node, component := s.Hardware, s.componentOf(task)
	gpus, slurms := node.Machine.GPUs, node.GPUVariables
	if !task.GPUs.Empty() && !task.GPUs.Equal(s.Plan.GPUs) {
		own.set("SLURM_STEP_GPUS", joinGPUs(gpus, task.GPUs, slurmID))
	}
	for _, name := range slurms.Set {
		switch {
		case task.GPUs.Empty():
			own.unset(name)
		case hasVendor(gpus, topology.AMD) && (name == cudaDevices || name == gpu.OpenCLVariable) && slices.Contains(slurms.Set, rocmDevices):
			own.set(name, firstIndexes(task.GPUs.Len())) // these count among the GPUs that ROCm's own variable leaves
		default:
			own.set(name, joinGPUs(gpus, task.GPUs, token))
		}
	}
	for _, kind := range visibility {
		// Where srun would have a device cgroup hide the job's other GPUs, only the variable can.
		hides := component.ConfinesGPUs || slices.Contains(slurms.Set, kind.variable) && (!task.GPUs.Empty() || !component.AsSrun)
		if !hasVendor(gpus, kind.vendor) || slurms.Known && (!hides || node.GPUs.Empty()) {
			continue
		}
		tokens := joinGPUs(gpus, task.GPUs, func(gpu *topology.GPU) string {
			if gpu.Vendor != kind.vendor {
				return ""
			}
			return gpu.Token
		})
		own.set(kind.variable, cmp.Or(tokens, kind.none))
		if kind.vendor == topology.NVIDIA && isIndex(tokens) && !task.GPUs.Equal(node.GPUs) && !inCUDAsOrder(gpus, task) {
			s.pinDeviceOrder(own, task)
		}
	}
}

func firstIndexes(count int) string {
	words := make([]string, count)
	for index := range words {
		words[index] = strconv.Itoa(index)
	}
	return strings.Join(words, ",")
}

func token(gpu *topology.GPU) string { return gpu.Token }

func isIndex(token string) bool { return token != "" && token[0] >= '0' && token[0] <= '9' }

// inCUDAsOrder spots inherited indexes that count mixed models fastest first, which discovery leaves without a model.
func inCUDAsOrder(gpus []topology.GPU, task *engine.Task) bool {
	return gpus[task.GPUs.First()].Model == "" && slices.ContainsFunc(gpus, func(gpu topology.GPU) bool { return gpu.Model != "" })
}

// pinDeviceOrder makes CUDA count as NVML does. Left alone it puts the fastest GPU first.
func (s *Node) pinDeviceOrder(own *variables, task *engine.Task) {
	if _, set := s.userValue(task.Component, "CUDA_DEVICE_ORDER"); !set {
		own.set("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
	}
}

func hasVendor(gpus []topology.GPU, vendor topology.Vendor) bool {
	return slices.ContainsFunc(gpus, func(gpu topology.GPU) bool { return gpu.Vendor == vendor })
}

// joinGPUs lists the chosen GPUs, leaving out those that spell as nothing.
func joinGPUs(gpus []topology.GPU, chosen idset.Set, spell func(*topology.GPU) string) string {
	var words []string
	for id := range chosen.All() {
		if word := spell(&gpus[id]); word != "" {
			words = append(words, word)
		}
	}
	return strings.Join(words, ",")
}

func slurmID(gpu *topology.GPU) string { return strconv.Itoa(gpu.SlurmID) }

// gpuLine has srun's form. Its first mask counts among the step's GPUs, as --gpu-bind does, and its second across the node.
func (s *Node) gpuLine(task *engine.Task) string {
	gpus := s.Hardware.Machine.GPUs
	var usable, allocated []int
	for position, id := range s.Plan.GPUs.IDs() {
		allocated = append(allocated, gpus[id].SlurmID)
		if task.GPUs.Has(id) {
			usable = append(usable, position)
		}
	}
	return fmt.Sprintf("gpu-bind: usable_gres=%s; bit_alloc=%s; local_inx=%d; global_list=%s; local_list=%s",
		idset.Of(usable...).Hex(1), idset.Of(allocated...).Hex(1), len(allocated),
		joinGPUs(gpus, task.GPUs, slurmID), joinGPUs(gpus, task.GPUs, token))
}
