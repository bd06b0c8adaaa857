//go:build cgo

// Counting the NVLinks between GPUs.

package nvidia

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"glaunch/launcher/internal/cluster/gpu/report"
)

// linkEnds is where one GPU's active links lead.
type linkEnds struct {
	direct   map[string]int // by PCI address
	switched int
}

func linkEndsOf(device nvml.Device) linkEnds {
	ends := linkEnds{direct: map[string]int{}}
	for link := range nvml.NVLINK_MAX_LINKS {
		state := func() (nvml.EnableState, nvml.Return) { return device.GetNvLinkState(link) }
		if active, _ := ask(state, "nvmlDeviceGetNvLinkState"); active == nvml.FEATURE_ENABLED {
			ends.add(device, link)
		}
	}
	return ends
}

func (e *linkEnds) add(device nvml.Device, link int) {
	kind := func() (nvml.IntNvLinkDeviceType, nvml.Return) { return device.GetNvLinkRemoteDeviceType(link) }
	place := func() (nvml.PciInfo, nvml.Return) { return device.GetNvLinkRemotePciInfo(link) }
	if remote, _ := ask(kind, "nvmlDeviceGetNvLinkRemoteDeviceType"); remote == nvml.NVLINK_DEVICE_TYPE_SWITCH {
		e.switched++
	} else if pci, ok := ask(place, "nvmlDeviceGetNvLinkRemotePciInfo_v2", "nvmlDeviceGetNvLinkRemotePciInfo"); ok {
		e.direct[addressOf(pci)]++
	}
}

// countLinks matches by PCI address, so the matrix is in the GPUs' order whatever their minors are.
// Two GPUs on switches reach each other over as many links as the poorer one has.
func countLinks(gpus []report.GPU, ends []linkEnds) {
	for from := range gpus {
		gpus[from].Links = make([]int, len(gpus))
		for to := range gpus {
			if to != from {
				gpus[from].Links[to] = ends[from].direct[gpus[to].PCI] + min(ends[from].switched, ends[to].switched)
			}
		}
	}
}
