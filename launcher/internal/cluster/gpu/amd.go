// Listing AMD's GPUs from the compute driver's topology.

package gpu

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"glaunch/engine/topology"
)

const kfdNodes = "sys/class/kfd/kfd/topology/nodes"

// amd lists the GPUs in the driver's order, which ROCm counts by. It need not be that of the PCI addresses.
func (p Probe) amd() []Device {
	entries, _ := os.ReadDir(filepath.Join(p.Root, kfdNodes))
	var numbers []int
	for _, entry := range entries {
		if number, ok := indexOf(entry.Name()); ok {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	var devices []Device
	for _, number := range numbers {
		node := kfdNode(fields(p.read(kfdNodes, strconv.Itoa(number), "properties"), " "))
		if node.number("simd_count") > 0 && p.mayOpen("dev/dri/renderD"+node["drm_render_minor"]) {
			devices = append(devices, Device{GPU: p.amdGPU(node)})
		}
	}
	return devices
}

// kfdNode is the properties of a processor or a GPU.
type kfdNode map[string]string

func (n kfdNode) number(name string) uint64 {
	value, _ := strconv.ParseUint(n[name], 10, 64)
	return value
}

func (p Probe) amdGPU(node kfdNode) topology.GPU {
	// The location's lowest bits count a GPU's partitions, which sysfs knows as one device.
	location := node.number("location_id")
	address := fmt.Sprintf("%04x:%02x:%02x.0", node.number("domain"), location>>8&0xff, location>>3&0x1f)
	gpu := topology.GPU{PCI: address, Minor: int(node.number("drm_render_minor")), Near: p.localCPUs(address)}
	if id := node.number("unique_id"); id != 0 {
		gpu.UUID = fmt.Sprintf("GPU-%016x", id)
	}
	target := node.number("gfx_target_version")
	gpu.Model = cmp.Or(p.read("sys/bus/pci/devices", address, "product_name"), fmt.Sprintf("AMD gfx%d%x%x", target/10000, target/100%100, target%100))
	return gpu
}
