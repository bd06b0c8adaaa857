// Running glaunch-nvml, and making an inventory of its report.

package gpu

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/cluster/gpu/report"
	"glaunch/launcher/internal/sys/process"
)

func (p Probe) runHelper() (found report.Report, err error) {
	path, err := p.FindHelper()
	if err != nil {
		return found, err
	}
	if p.TimeLimit == 0 {
		return found, process.ErrTimeLimit
	}
	// The helper loads NVML itself, so binding its symbols at the start would end it.
	env := process.NewEnvironment(os.Environ()).With([]string{"LD_BIND_NOW"})
	output, err := p.Supervisor.Output(process.Command{Path: path, Args: []string{path}, Env: env}, p.TimeLimit)
	if err != nil {
		return found, err
	}
	err = json.Unmarshal(output, &found)
	return found, err
}

func (p Probe) fromReport(found report.Report) Inventory {
	var whole, instances []Device
	for index, reported := range found.GPUs {
		gpu := topology.GPU{
			Token: strconv.Itoa(index), Model: reported.Model, UUID: reported.UUID,
			PCI: reported.PCI, Minor: reported.Minor, Near: p.near(reported),
		}
		instances = append(instances, instancesOf(gpu, reported.Instances)...)
		if slices.ContainsFunc(reported.Links, func(count int) bool { return count > 0 }) {
			gpu.Links = reported.Links
		}
		whole = append(whole, Device{GPU: gpu, Kind: kindOf(reported)})
	}
	return Inventory{Source: NVML, Devices: append(whole, instances...)}
}

// near takes NVML's word, unless that is empty or is just sysfs's list cut down to this caller's CPUs.
func (p Probe) near(reported report.GPU) idset.Set {
	local := p.localCPUs(reported.PCI)
	if reported.CPUs.Empty() || reported.CPUs.Equal(local.Intersect(p.Affinity)) {
		return local
	}
	return reported.CPUs
}

func kindOf(reported report.GPU) Kind {
	switch {
	case reported.Lost:
		return Lost
	case reported.MIG:
		return Partitioned
	default:
		return Whole
	}
}

func instancesOf(parent topology.GPU, instances []report.Instance) []Device {
	var devices []Device
	for _, instance := range instances {
		gpu := parent
		alias := fmt.Sprintf("MIG-%s/%d/%d", parent.UUID, instance.GPUInstance, instance.ComputeInstance)
		gpu.Token, gpu.UUID, gpu.Model = cmp.Or(instance.UUID, alias), instance.UUID, instance.Model
		devices = append(devices, Device{GPU: gpu, Kind: Instance, Alias: alias})
	}
	return devices
}
