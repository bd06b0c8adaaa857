//go:build cgo

// Package nvidia asks NVML about a node's GPUs. It needs cgo, so only glaunch-nvml imports it.
package nvidia

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"golang.org/x/sys/unix"

	"glaunch/engine/idset"
	"glaunch/launcher/internal/cluster/gpu"
	"glaunch/launcher/internal/cluster/gpu/report"
)

const maxCPUs = 4096

// WriteReport writes the GPUs that this process may use.
func WriteReport(w io.Writer) error {
	devices, err := listDevices()
	if err != nil {
		return err
	}
	gpus, ends := make([]report.GPU, len(devices)), make([]linkEnds, len(devices))
	for index, device := range devices {
		if device == nil || isLost(device) {
			gpus[index] = report.GPU{Lost: true, Minor: gpu.UnknownMinor}
		} else {
			gpus[index], ends[index] = describe(device), linkEndsOf(device)
		}
	}
	countLinks(gpus, ends)
	return json.NewEncoder(w).Encode(report.Report{GPUs: gpus})
}

// LoadOption is the argument that asks for WriteLoads.
const LoadOption = report.LoadOption

// WriteLoads writes how busy each GPU is, in the order of WriteReport.
func WriteLoads(w io.Writer) error {
	devices, err := listDevices()
	if err != nil {
		return err
	}
	loads := make([]report.Load, len(devices))
	for index, device := range devices {
		if device != nil {
			loads[index] = loadOf(device)
		}
	}
	return json.NewEncoder(w).Encode(loads)
}

func failure(what string, status nvml.Return) error {
	if status == nvml.ERROR_LIBRARY_NOT_FOUND || has("nvmlErrorString") {
		return fmt.Errorf("%s: %w", what, status)
	}
	return fmt.Errorf("%s: status %d", what, int(status))
}

// has reports whether the driver has a function in one of its versions. Calling one that it lacks ends the process.
func has(versions ...string) bool {
	for _, symbol := range versions {
		if nvml.Extensions().LookupSymbol(symbol) == nil {
			return true
		}
	}
	return false
}

// ask returns the answer to an optional question, or the zero value.
func ask[T any](question func() (T, nvml.Return), versions ...string) (answer T, answered bool) {
	if has(versions...) {
		if value, status := question(); status == nvml.SUCCESS {
			return value, true
		}
	}
	return answer, false
}

// listDevices starts NVML. A GPU that does not answer is nil, and another job's is left out, as CUDA leaves it out.
func listDevices() (devices []nvml.Device, err error) {
	if status := nvml.Init(); status != nvml.SUCCESS {
		return nil, failure("cannot start NVML (libnvidia-ml.so.1)", status)
	}
	count, ok := ask(nvml.DeviceGetCount, "nvmlDeviceGetCount_v2", "nvmlDeviceGetCount")
	if !ok || !has("nvmlDeviceGetHandleByIndex_v2", "nvmlDeviceGetHandleByIndex") {
		return nil, errors.New("NVML cannot list the GPUs")
	}
	for index := range min(count, gpu.MaxDevices) {
		if device, status := nvml.DeviceGetHandleByIndex(index); status == nvml.SUCCESS {
			devices = append(devices, device)
		} else if status != nvml.ERROR_NO_PERMISSION {
			devices = append(devices, nil)
		}
	}
	return devices, nil
}

func loadOf(device nvml.Device) report.Load {
	uuid, _ := ask(device.GetUUID, "nvmlDeviceGetUUID")
	rates, measured := ask(device.GetUtilizationRates, "nvmlDeviceGetUtilizationRates")
	memory, _ := ask(device.GetMemoryInfo, "nvmlDeviceGetMemoryInfo")
	return report.Load{UUID: uuid, Measured: measured, Percent: int(rates.Gpu), MemoryKB: int64(memory.Used >> 10)}
}

func isLost(device nvml.Device) bool {
	if !has("nvmlDeviceGetUUID") {
		return false
	}
	_, status := device.GetUUID()
	return status == nvml.ERROR_GPU_IS_LOST
}

func describe(device nvml.Device) report.GPU {
	described := report.GPU{Minor: gpu.UnknownMinor, CPUs: nearCPUs(device), MIG: isPartitioned(device)}
	described.Model, _ = ask(device.GetName, "nvmlDeviceGetName")
	described.UUID, _ = ask(device.GetUUID, "nvmlDeviceGetUUID")
	if minor, ok := ask(device.GetMinorNumber, "nvmlDeviceGetMinorNumber"); ok {
		described.Minor = minor
	}
	if pci, ok := ask(device.GetPciInfo, "nvmlDeviceGetPciInfo_v3", "nvmlDeviceGetPciInfo_v2", "nvmlDeviceGetPciInfo"); ok {
		described.PCI = addressOf(pci)
	}
	if described.MIG {
		described.Instances = instancesOf(device)
	}
	return described
}

// nearCPUs keeps the operating system's CPU ids. Converting them to cores is what widens them elsewhere.
func nearCPUs(device nvml.Device) idset.Set {
	mask, _ := ask(func() ([]uint, nvml.Return) { return device.GetCpuAffinity(maxCPUs) }, "nvmlDeviceGetCpuAffinity")
	words := make([]uint64, len(mask))
	for i, word := range mask {
		words[i] = uint64(word)
	}
	return idset.FromWords(words)
}

// addressOf turns NVML's 00000000:3B:00.0 into sysfs's 0000:3b:00.0.
func addressOf(pci nvml.PciInfo) string {
	text := make([]byte, len(pci.BusId))
	for i, char := range pci.BusId {
		text[i] = byte(char)
	}
	address := strings.ToLower(unix.ByteSliceToString(text))
	if address == "" {
		return fmt.Sprintf("%04x:%02x:%02x.0", pci.Domain, pci.Bus, pci.Device)
	}
	for len(address) > len("0000:3b:00.0") && address[0] == '0' {
		address = address[1:]
	}
	return address
}

func isPartitioned(device nvml.Device) bool {
	mode, _ := ask(func() (int, nvml.Return) {
		current, _, status := device.GetMigMode()
		return current, status
	}, "nvmlDeviceGetMigMode")
	return mode == nvml.DEVICE_MIG_ENABLE
}

func instancesOf(parent nvml.Device) []report.Instance {
	var instances []report.Instance
	slots, _ := ask(parent.GetMaxMigDeviceCount, "nvmlDeviceGetMaxMigDeviceCount")
	for slot := range slots {
		inSlot := func() (nvml.Device, nvml.Return) { return parent.GetMigDeviceHandleByIndex(slot) }
		if device, ok := ask(inSlot, "nvmlDeviceGetMigDeviceHandleByIndex"); ok {
			instances = append(instances, describeInstance(device))
		}
	}
	return instances
}

func describeInstance(device nvml.Device) (instance report.Instance) {
	instance.Model, _ = ask(device.GetName, "nvmlDeviceGetName")
	instance.GPUInstance, _ = ask(device.GetGpuInstanceId, "nvmlDeviceGetGpuInstanceId")
	instance.ComputeInstance, _ = ask(device.GetComputeInstanceId, "nvmlDeviceGetComputeInstanceId")
	// Older drivers give an instance no UUID of its own.
	if uuid, _ := ask(device.GetUUID, "nvmlDeviceGetUUID"); strings.HasPrefix(uuid, "MIG-") {
		instance.UUID = uuid
	}
	return instance
}
