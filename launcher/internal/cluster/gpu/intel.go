// Listing Intel's GPUs, and reading ZE_AFFINITY_MASK as Level Zero does.
//
// A card has one or more tiles. By default each tile is a device, and the mask's numbers count tiles.
// With ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE they count cards, and 1.0 is card 1's first tile.

package gpu

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"glaunch/engine/topology"
)

// NoIntelGPU is a mask that shows no GPU, since none has that number. An empty mask shows them all.
const NoIntelGPU = "9999"

// cardPrefix keeps a card of several tiles apart from the tile with the same number.
const cardPrefix = "card"

// intel lists the tiles. It leaves out the graphics that are built into a processor.
func (p Probe) intel() (tiles []Device) {
	const builtIn = "0000:00:02.0"
	card := 0
	for _, address := range p.boundTo("i915", "xe") {
		renderers := p.under(address, "drm/renderD*")
		if address == builtIn || len(renderers) > 0 && !p.mayOpen("dev/dri/"+filepath.Base(renderers[0])) {
			continue
		}
		gpu := topology.GPU{Model: "Intel GPU", PCI: address, Minor: UnknownMinor, Near: p.localCPUs(address)}
		xe, i915 := p.under(address, "tile[0-9]*"), p.under(address, "drm/card*/gt/gt[0-9]*")
		for tile := range max(len(xe), len(i915), 1) {
			tiles = append(tiles, Device{GPU: gpu, Alias: fmt.Sprintf("%d.%d", card, tile)})
		}
		card++
	}
	return tiles
}

func (p Probe) under(address, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(p.Root, "sys/bus/pci/devices", address, pattern))
	return paths
}

// readMask skips an entry that names nothing, where the other vendors' lists end.
func readMask(value string, composite bool) list {
	if value == "" || value == "default" {
		return list{}
	}
	mask := list{set: true}
	for entry := range strings.SplitSeq(value, ",") {
		card, tile, dotted := strings.Cut(strings.TrimSpace(entry), ".")
		index, isIndex := indexOf(card)
		part, isPart := indexOf(tile)
		token := strconv.Itoa(index)
		if dotted {
			token += "." + strconv.Itoa(part)
		}
		if isIndex && index < MaxDevices && (!dotted || composite && isPart) && !slices.Contains(mask.tokens, token) {
			mask.tokens = append(mask.tokens, token)
		}
		if len(mask.tokens) > MaxDevices {
			break
		}
	}
	return mask
}

// cards counts an Intel machine's.
func (inv Inventory) cards() (count int) {
	for _, tile := range inv.Devices[:inv.physical()] {
		if strings.HasSuffix(tile.Alias, ".0") {
			count++
		}
	}
	return count
}

// countsCards reports whether the caller's numbers are not the inventory's.
func (inv Inventory) countsCards(env Environment) bool {
	return inv.Vendor == topology.Intel && env.composite && inv.cards() < inv.physical()
}

// nameOf returns what the inventory calls one of the caller's tokens.
func (inv Inventory) nameOf(env Environment, token string) string {
	if _, isIndex := indexOf(token); isIndex && inv.countsCards(env) {
		return cardPrefix + token
	}
	return token
}

// present drops the entries of a mask that name no tile or card of this machine.
func (inv Inventory) present(env Environment, tokens []string) []string {
	return slices.DeleteFunc(slices.Clone(tokens), func(token string) bool {
		if _, isIndex := indexOf(token); isIndex && env.composite {
			token += ".0"
		}
		position := inv.find(token)
		return position < 0 || position >= inv.physical()
	})
}
