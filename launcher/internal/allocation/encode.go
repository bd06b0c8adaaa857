// Writing nodes and hardware in a compact binary form. decode.go mirrors it field by field.

package allocation

import (
	"encoding/binary"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/gpu"
)

// formatVersion changes with the layout.
const formatVersion = "2"

// EncodeNode returns a node, with its machine, in the form that DecodeNode reads.
func EncodeNode(node engine.Node) []byte {
	var e encoder
	e.text(formatVersion)
	e.text(node.Name)
	writeAll(&e, node.Machine.Cores, e.core)
	writeAll(&e, node.Machine.GPUs, e.gpu)
	e.set(node.Machine.MemoryOnly)
	e.set(node.CPUs)
	e.set(node.GPUs)
	e.number(node.ImpliedGPUs)
	e.number(int(node.MemoryMB))
	e.number(node.HetGroup)
	writeAll(&e, node.Features, e.text)
	return e.data
}

type encoder struct{ data []byte }

func (e *encoder) hardware(h hardware) {
	e.set(h.online)
	writeAll(e, h.cores, e.core)
	e.set(h.memoryOnly)
	e.number(int(h.memoryMB))
	e.number(int(h.gpus.Source))
	e.text(string(h.gpus.Vendor))
	writeAll(e, h.gpus.Devices, e.device)
}

func (e *encoder) core(core topology.Core) {
	e.set(core.CPUs)
	e.number(core.Socket)
	e.number(core.NUMA)
	e.number(core.Cache)
}

func (e *encoder) device(device gpu.Device) {
	e.gpu(device.GPU)
	e.number(int(device.Kind))
	e.text(device.Alias)
}

func (e *encoder) gpu(gpu topology.GPU) {
	for _, text := range [...]string{gpu.Token, string(gpu.Vendor), gpu.Model, gpu.UUID, gpu.PCI} {
		e.text(text)
	}
	e.number(gpu.SlurmID)
	e.number(gpu.Minor)
	e.set(gpu.Near)
	writeAll(e, gpu.Links, e.number)
}

func (e *encoder) set(ids idset.Set) {
	e.number(len(ids.Words()))
	for _, word := range ids.Words() {
		e.data = binary.AppendUvarint(e.data, word)
	}
}

func (e *encoder) text(text string) {
	e.number(len(text))
	e.data = append(e.data, text...)
}

func (e *encoder) number(value int) { e.data = binary.AppendVarint(e.data, int64(value)) }

// writeAll keeps nil apart from empty, as Node.Features needs: nil has the length -1.
func writeAll[T any](e *encoder, items []T, write func(T)) {
	if items == nil {
		e.number(-1)
		return
	}
	e.number(len(items))
	for _, item := range items {
		write(item)
	}
}
