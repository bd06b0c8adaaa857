//go:build cgo

package nvidia

// This file measures how busy the GPUs are.

import (
	"encoding/json"
	"io"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"glaunch/launcher/internal/cluster/gpu"
	"glaunch/launcher/internal/cluster/gpu/report"
)

// LoadOption is the argument that asks for WriteLoads.
const LoadOption = report.LoadOption

// WriteLoads writes how busy each GPU is, in the order of WriteReport.
func WriteLoads(w io.Writer) error {
	if status := nvml.Init(); status != nvml.SUCCESS {
		return failure("cannot start NVML (libnvidia-ml.so.1)", status)
	}
	loads := []report.Load{}
	if has("nvmlDeviceGetHandleByIndex_v2", "nvmlDeviceGetHandleByIndex") {
		count, _ := ask(nvml.DeviceGetCount, "nvmlDeviceGetCount_v2", "nvmlDeviceGetCount")
		for index := range min(count, gpu.MaxDevices) {
			if device, status := nvml.DeviceGetHandleByIndex(index); status == nvml.SUCCESS {
				loads = append(loads, loadOf(device))
			} else if status != nvml.ERROR_NO_PERMISSION {
				loads = append(loads, report.Load{})
			}
		}
	}
	return json.NewEncoder(w).Encode(loads)
}

func loadOf(device nvml.Device) report.Load {
	uuid, _ := ask(device.GetUUID, "nvmlDeviceGetUUID")
	rates, measured := ask(device.GetUtilizationRates, "nvmlDeviceGetUtilizationRates")
	memory, _ := ask(device.GetMemoryInfo, "nvmlDeviceGetMemoryInfo")
	return report.Load{UUID: uuid, Measured: measured, Percent: int(rates.Gpu), MemoryKB: int64(memory.Used >> 10)}
}
