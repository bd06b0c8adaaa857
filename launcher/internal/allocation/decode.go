// Reading what encode.go writes.

package allocation

import (
	"encoding/binary"
	"errors"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/gpu"
)

var errDamaged = errors.New("a node's description is damaged or comes from another version of glaunch")

// DecodeNode reads what EncodeNode wrote.
func DecodeNode(data []byte) (engine.Node, error) {
	d := decoder{data: data}
	if d.text() != formatVersion {
		return engine.Node{}, errDamaged
	}
	node := engine.Node{
		Name:    d.text(),
		Machine: &topology.Machine{Cores: readAll(&d, d.core), GPUs: readAll(&d, d.gpu), MemoryOnly: d.set()},
		CPUs:    d.set(), GPUs: d.set(),
		ImpliedGPUs: d.number(), MemoryMB: int64(d.number()), HetGroup: d.number(),
		Features: readAll(&d, d.text),
	}
	return node, d.finish()
}

// decoder gives zero values once it has failed, so that callers check only at the end.
type decoder struct {
	data   []byte
	words  []uint64 // cut up among the sets, to spare an allocation for each core
	failed bool
}

func (d *decoder) finish() error {
	if d.failed || len(d.data) > 0 {
		return errDamaged
	}
	return nil
}

func (d *decoder) hardware() hardware {
	return hardware{
		online: d.set(), cores: readAll(d, d.core), memoryOnly: d.set(), memoryMB: int64(d.number()),
		gpus: gpu.Inventory{Source: gpu.Source(d.number()), Vendor: topology.Vendor(d.text()), Devices: readAll(d, d.device)},
	}
}

func (d *decoder) core() topology.Core {
	return topology.Core{CPUs: d.set(), Socket: d.number(), NUMA: d.number(), Cache: d.number()}
}

func (d *decoder) device() gpu.Device {
	return gpu.Device{GPU: d.gpu(), Kind: gpu.Kind(d.number()), Alias: d.text()}
}

func (d *decoder) gpu() topology.GPU {
	return topology.GPU{
		Token: d.text(), Vendor: topology.Vendor(d.text()), Model: d.text(), UUID: d.text(), PCI: d.text(),
		SlurmID: d.number(), Minor: d.number(), Near: d.set(), Links: readAll(d, d.number),
	}
}

func (d *decoder) set() idset.Set {
	count := d.fitting(d.number())
	if len(d.words) < count {
		d.words = make([]uint64, max(count, 32))
	}
	words := d.words[:count:count]
	d.words = d.words[count:]
	for i := range words {
		word, size := binary.Uvarint(d.data)
		words[i] = word
		d.skip(size)
	}
	return idset.FromWords(words)
}

func (d *decoder) text() string {
	size := d.fitting(d.number())
	text := string(d.data[:size])
	d.data = d.data[size:]
	return text
}

func (d *decoder) number() int {
	value, size := binary.Varint(d.data)
	d.skip(size)
	return int(value)
}

func (d *decoder) skip(size int) {
	if size <= 0 {
		d.data, d.failed = nil, true
		return
	}
	d.data = d.data[size:]
}

// fitting checks a count against what is left, as each item takes at least a byte.
func (d *decoder) fitting(count int) int {
	if count < 0 || count > len(d.data) {
		d.data, d.failed = nil, true
		return 0
	}
	return count
}

func readAll[T any](d *decoder, read func() T) []T {
	count := d.number()
	if count == -1 {
		return nil
	}
	items := make([]T, d.fitting(count))
	for i := range items {
		items[i] = read()
	}
	return items
}
