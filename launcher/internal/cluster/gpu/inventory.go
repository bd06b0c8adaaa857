// Package gpu finds a machine's GPUs and tells which of them a caller may use.
//
// An Inventory is the machine's and is shared by its launchers; an Environment is one caller's.
package gpu

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"glaunch/engine/topology"
)

// MaxDevices is the most GPUs and MIG instances that one node may have.
const MaxDevices = 1024

// UnknownMinor stands for a device minor that nothing told.
const UnknownMinor = -1

// Inventory lists a machine's GPUs. It only ever grows, so a position
// means the same GPU to all the launchers that share a ledger.
type Inventory struct {
	Source Source
	Vendor topology.Vendor
	// Devices has the physical GPUs first, each at its index, then MIG instances and bare names.
	Devices []Device
}

// Source says where an inventory's knowledge comes from.
type Source int

// The sources.
const (
	Unsurveyed Source = iota
	NoDriver          // nothing suggests a GPU, and the helper has not been tried
	Kernel            // sysfs and procfs, which may list more or fewer GPUs than a task finds
	NVML
)

// Device is one entry of an inventory.
type Device struct {
	topology.GPU
	Kind  Kind
	Alias string // a MIG instance's older name, MIG-GPU-uuid/gi/ci, or an Intel tile's card.tile
}

// Kind says what a device is.
type Kind int

// The kinds.
const (
	Whole       Kind = iota
	Lost             // fell off the bus
	Partitioned      // in MIG mode: only its instances can work
	Instance
	Named // known only because some caller's variable named it
)

// Covers reports whether the inventory holds all that Select needs for this caller.
func (inv Inventory) Covers(env Environment) bool {
	if inv.needsSurvey(env) {
		return false
	}
	tokens, _ := inv.tokens(env)
	return !slices.ContainsFunc(tokens, func(token string) bool { return inv.find(inv.nameOf(env, token)) < 0 })
}

func (inv Inventory) needsSurvey(env Environment) bool {
	switch inv.Source {
	case Unsurveyed:
		return !env.hidesAll()
	case NoDriver:
		return env.namesSome()
	default:
		return false
	}
}

// Extend returns an inventory that covers the caller, surveying the machine if nobody has yet.
func (inv Inventory) Extend(env Environment, probe Probe) (Inventory, error) {
	if inv.needsSurvey(env) {
		inv = probe.survey(env)
	}
	inv.Devices = slices.Clone(inv.Devices)
	tokens, _ := inv.tokens(env)
	for _, token := range tokens {
		token = inv.nameOf(env, token)
		if inv.find(token) >= 0 {
			continue
		}
		if index, _ := indexOf(token); index >= MaxDevices || len(inv.Devices) >= MaxDevices {
			return inv, fmt.Errorf("%s names GPU %.48q, beyond the %d that a node may have; list only this node's GPUs there",
				variableOf(inv.Vendor), token, MaxDevices)
		}
		inv.adopt(token)
	}
	return inv, nil
}

// adopt adds a GPU that is known only by name. An index keeps its place as long as it can.
func (inv *Inventory) adopt(token string) {
	index, isIndex := indexOf(token)
	for isIndex && len(inv.Devices) < index && inv.endsInItsIndex() {
		inv.Devices = append(inv.Devices, inv.named(strconv.Itoa(len(inv.Devices))))
	}
	inv.Devices = append(inv.Devices, inv.named(token))
}

func (inv Inventory) endsInItsIndex() bool {
	last := len(inv.Devices) - 1
	return last < 0 || inv.Devices[last].Token == strconv.Itoa(last)
}

func (inv Inventory) named(token string) Device {
	gpu := topology.GPU{Token: token, Vendor: inv.Vendor, Minor: UnknownMinor}
	if card, isCard := strings.CutPrefix(token, cardPrefix); isCard && inv.find(card+".0") >= 0 {
		tile := inv.Devices[inv.find(card+".0")]
		gpu.Model, gpu.PCI, gpu.Near = tile.Model, tile.PCI, tile.Near
	}
	return Device{GPU: gpu, Kind: Named}
}

// physical counts the GPUs that a survey found.
func (inv Inventory) physical() int {
	count := 0
	for count < len(inv.Devices) && inv.Devices[count].Kind < Instance {
		count++
	}
	return count
}

// find returns the position of the device that a token names, or -1.
func (inv Inventory) find(token string) int {
	for position := range inv.Devices {
		if inv.Devices[position].answersTo(token) {
			return inv.working(position)
		}
	}
	return -1
}

func (d *Device) answersTo(token string) bool {
	if token == d.Token || token == d.Alias {
		return true
	}
	// The runtimes take the beginning of a UUID for the whole.
	return len(token) > len("GPU-") && len(token) <= len(d.UUID) && strings.EqualFold(token, d.UUID[:len(token)])
}

// working leads from a GPU in MIG mode to its first instance, which CUDA uses in its place.
func (inv Inventory) working(position int) int {
	if parent := &inv.Devices[position]; parent.Kind == Partitioned {
		isChild := func(d Device) bool { return d.Kind == Instance && d.PCI == parent.PCI }
		if first := slices.IndexFunc(inv.Devices, isChild); first >= 0 {
			return first
		}
	}
	return position
}

func indexOf(token string) (int, bool) {
	if token == "" || token[0] < '0' || token[0] > '9' {
		return 0, false
	}
	index, err := strconv.ParseUint(token, 10, 31)
	return int(index), err == nil
}
