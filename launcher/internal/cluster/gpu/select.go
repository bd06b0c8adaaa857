// Applying one caller's variables to the machine's inventory.

package gpu

import (
	"slices"
	"strconv"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

// Select returns the machine's GPUs as the caller names them, and the positions of those it may use.
// The inventory must cover the caller.
func (inv Inventory) Select(env Environment) ([]topology.GPU, idset.Set) {
	if len(inv.Devices) == 0 {
		return nil, idset.Set{}
	}
	tokens, inherited := inv.tokens(env)
	if !inherited {
		tokens = inv.allTokens(env)
	}
	positions := make([]int, len(tokens))
	for i, token := range tokens {
		positions[i] = inv.find(inv.nameOf(env, token))
	}
	slurmIDs := inv.slurmIDs(env, tokens, positions)
	gpus := inv.arranged(inv.hardwareOrder(env, tokens, positions, slurmIDs))
	for i, position := range positions {
		gpus[position].Token, gpus[position].SlurmID = tokens[i], slurmIDs[i]
		if _, isIndex := indexOf(tokens[i]); isIndex && inv.fastestFirst(env) {
			gpus[position] = topology.GPU{Token: tokens[i], SlurmID: slurmIDs[i], Vendor: inv.Vendor, Minor: UnknownMinor}
		}
	}
	return gpus, idset.Of(positions...)
}

// tokens returns the GPUs that the caller was given, unless nothing restricts it.
func (inv Inventory) tokens(env Environment) (tokens []string, inherited bool) {
	visible := env.listFor(inv.Vendor)
	switch {
	case env.hidesAll():
		return nil, true
	case visible.set && inv.Source == NVML && !env.inJob:
		return inv.untilAbsent(visible.tokens), true
	case visible.set && inv.Vendor == topology.Intel && inv.physical() > 0:
		return inv.present(env, visible.tokens), true
	case visible.set:
		return visible.tokens, true
	case env.inJob:
		return inv.grantedTokens(env.granted()), true
	case inv.countsCards(env):
		for card := range inv.cards() {
			tokens = append(tokens, strconv.Itoa(card))
		}
		return tokens, true
	default:
		return nil, false
	}
}

// untilAbsent ends a list where CUDA does, at the first index that no GPU has.
func (inv Inventory) untilAbsent(tokens []string) []string {
	for i, token := range tokens {
		if index, ok := indexOf(token); ok && index >= inv.physical() {
			return tokens[:i]
		}
	}
	return tokens
}

// grantedTokens serves the sites where Slurm sets no visibility variable for the vendor.
func (inv Inventory) grantedTokens(granted []int) []string {
	tokens := make([]string, len(granted))
	for i, id := range granted {
		if inv.physical() == len(granted) {
			id = i
		}
		tokens[i] = strconv.Itoa(id)
	}
	return tokens
}

// allTokens names every working GPU: by index, which all programs take, unless indexes are in doubt.
func (inv Inventory) allTokens(env Environment) []string {
	upsetsIndexes := func(d Device) bool { return d.Kind == Lost || d.Kind == Partitioned }
	inDoubt := inv.fastestFirst(env) || slices.ContainsFunc(inv.Devices, upsetsIndexes)
	var tokens []string
	for _, device := range inv.Devices {
		switch {
		case device.Kind != Whole && device.Kind != Instance:
		case inDoubt && device.UUID != "":
			tokens = append(tokens, device.UUID)
		default:
			tokens = append(tokens, device.Token)
		}
	}
	return tokens
}

// fastestFirst reports whether CUDA counts the GPUs in an order that NVML cannot tell.
// Slurm's indexes are NVML's in any case.
func (inv Inventory) fastestFirst(env Environment) bool {
	if inv.Vendor != topology.NVIDIA || env.inPCIOrder || env.inJob {
		return false
	}
	model := ""
	for _, device := range inv.Devices[:inv.physical()] {
		if model != "" && device.Model != "" && device.Model != model {
			return true
		}
		model = max(model, device.Model)
	}
	return false
}

// slurmIDs gives each token's node-wide index. A device cgroup renumbers:
// SLURM_JOB_GPUS=2,3 comes with the tokens 0,1 there, and with 2,3 elsewhere.
func (inv Inventory) slurmIDs(env Environment, tokens []string, positions []int) []int {
	granted := env.grantFor(len(tokens))
	ids := make([]int, 0, len(tokens))
	for _, token := range tokens {
		if index, ok := indexOf(token); ok {
			ids = append(ids, index)
		}
	}
	allIndexes := len(ids) == len(tokens)
	switch {
	case allIndexes && inv.renumbered(ids, granted):
		for i, index := range ids {
			ids[i] = granted[index]
		}
		return ids
	case len(granted) == len(tokens) && (!allIndexes || !within(ids, granted)):
		return granted
	case allIndexes:
		return ids
	default:
		return positions
	}
}

// grantFor picks the list that goes with so many tokens. Neither does once a script or an outer step has narrowed them.
func (env Environment) grantFor(tokens int) []int {
	if len(env.stepIDs) == tokens || len(env.jobIDs) == 0 {
		return env.stepIDs
	}
	return env.jobIDs
}

func (inv Inventory) renumbered(indexes, granted []int) bool {
	if len(indexes) == 0 || slices.Max(indexes) >= len(granted) {
		return false
	}
	return !within(indexes, granted) || inv.physical() == len(granted)
}

func within(ids, granted []int) bool { return idset.Of(granted...).Contains(idset.Of(ids...)) }

// hardwareOrder says which device's hardware is at each position. It differs only where the
// tokens are renumbered and the inventory is not, as sysfs lists the whole node in any cgroup.
func (inv Inventory) hardwareOrder(env Environment, tokens []string, positions, slurmIDs []int) []int {
	order := make([]int, len(inv.Devices))
	for position := range order {
		order[position] = position
	}
	physical := inv.physical()
	if physical <= max(len(env.jobIDs), len(env.stepIDs)) {
		return order
	}
	for i, position := range positions {
		if _, isIndex := indexOf(tokens[i]); isIndex && position < physical && slurmIDs[i] < physical {
			other := slices.Index(order, slurmIDs[i])
			order[position], order[other] = order[other], order[position]
		}
	}
	return order
}

func (inv Inventory) arranged(order []int) []topology.GPU {
	linked := slices.ContainsFunc(inv.Devices, func(d Device) bool { return len(d.Links) > 0 })
	gpus := make([]topology.GPU, len(order))
	for position, from := range order {
		gpus[position] = inv.Devices[from].GPU
		gpus[position].Token, gpus[position].SlurmID = inv.Devices[position].Token, from
		if linked {
			gpus[position].Links = reordered(inv.Devices[from].Links, order)
		}
	}
	return gpus
}

func reordered(links, order []int) []int {
	row := make([]int, len(order))
	for position, from := range order {
		if from < len(links) {
			row[position] = links[from]
		}
	}
	return row
}
