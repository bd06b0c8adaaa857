// Surveying a machine: whose GPUs it has, and what the kernel tells of them.

package gpu

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/sys/process"
)

// Probe is the way to a machine's GPUs.
type Probe struct {
	Root       string // holds sys, proc and dev
	FindHelper func() (string, error)
	Supervisor *process.Supervisor
	TimeLimit  time.Duration // for the helper
	Affinity   idset.Set     // the caller's
}

// survey takes the first vendor that has a GPU, so that a built-in one does not hide a card.
func (p Probe) survey(env Environment) Inventory {
	amd, intel := p.amd(), p.intel()
	if p.hasNVIDIADriver() {
		if inv := p.nvidia(); len(inv.Devices) > 0 || len(amd)+len(intel) == 0 {
			return inv
		}
	}
	switch {
	case len(amd) > 0:
		return fromKernel(topology.AMD, amd)
	case len(intel) > 0:
		return fromKernel(topology.Intel, intel)
	case !env.namesSome():
		return Inventory{Source: NoDriver}
	case env.likelyVendor() == topology.NVIDIA:
		return p.nvidia()
	}
	return fromKernel(env.likelyVendor(), nil)
}

// hasNVIDIADriver also counts /dev/dxg, through which Windows lends its GPUs to Linux.
func (p Probe) hasNVIDIADriver() bool {
	return slices.ContainsFunc([]string{"dev/nvidiactl", "proc/driver/nvidia/gpus", "dev/dxg"}, func(path string) bool {
		return unix.Access(filepath.Join(p.Root, path), unix.F_OK) == nil
	})
}

func (p Probe) nvidia() Inventory {
	found, err := p.runHelper()
	if err == nil {
		return p.fromReport(found)
	}
	var devices []Device
	for _, address := range p.boundTo("nvidia") {
		gpu := topology.GPU{PCI: address, Minor: UnknownMinor}
		// A driver that hangs the helper would hang this read too.
		if !errors.Is(err, process.ErrTimeLimit) {
			p.readNVIDIADetails(&gpu)
		}
		if gpu.Minor == UnknownMinor || p.mayOpen("dev/nvidia"+strconv.Itoa(gpu.Minor)) {
			gpu.Near = p.localCPUs(address)
			devices = append(devices, Device{GPU: gpu})
		}
	}
	return fromKernel(topology.NVIDIA, devices)
}

func (p Probe) readNVIDIADetails(gpu *topology.GPU) {
	details := fields(p.read("proc/driver/nvidia/gpus", gpu.PCI, "information"), ":")
	gpu.Model = details["Model"]
	if uuid := details["GPU UUID"]; !strings.Contains(uuid, "?") {
		gpu.UUID = uuid
	}
	if minor, ok := indexOf(details["Device Minor"]); ok {
		gpu.Minor = minor
	}
}

func fromKernel(vendor topology.Vendor, devices []Device) Inventory {
	for index := range devices {
		devices[index].Token, devices[index].Vendor = strconv.Itoa(index), vendor
	}
	return Inventory{Source: Kernel, Vendor: vendor, Devices: devices}
}

// boundTo returns the PCI addresses that the drivers serve, in order.
func (p Probe) boundTo(drivers ...string) []string {
	var addresses []string
	for _, driver := range drivers {
		entries, _ := os.ReadDir(filepath.Join(p.Root, "sys/bus/pci/drivers", driver))
		for _, entry := range entries {
			if strings.Count(entry.Name(), ":") == 2 {
				addresses = append(addresses, entry.Name())
			}
		}
	}
	slices.Sort(addresses)
	return addresses
}

// localCPUs is empty where the firmware names no NUMA node out of several: the kernel then lists every CPU.
func (p Probe) localCPUs(address string) idset.Set {
	numaNodes, _ := idset.Parse(p.read("sys/devices/system/node/online"))
	if numaNodes.Len() > 1 && p.read("sys/bus/pci/devices", address, "numa_node") == "-1" {
		return idset.Set{}
	}
	cpus, _ := idset.Parse(p.read("sys/bus/pci/devices", address, "local_cpulist"))
	return cpus
}

// mayOpen asks without opening, which would wake the GPU. A device cgroup answers access(2) as well.
func (p Probe) mayOpen(path string) bool {
	return unix.Access(filepath.Join(p.Root, path), unix.R_OK|unix.W_OK) == nil
}

// read returns a file's text, or nothing: every detail is optional.
func (p Probe) read(path ...string) string {
	data, _ := os.ReadFile(filepath.Join(p.Root, filepath.Join(path...)))
	return strings.TrimSpace(string(data))
}

func fields(text, separator string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(line, separator)
		values[name] = strings.TrimSpace(value)
	}
	return values
}
