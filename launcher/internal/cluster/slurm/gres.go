package slurm

// This file reads lists of generic resources (GRES), which every release and record spells a little differently.

import (
	"strings"

	"glaunch/engine"
	"glaunch/engine/idset"
)

// GRES is one item of a list, such as gpu:a100:2(IDX:0,3).
type GRES struct {
	Name, Type string
	Amount     string    // as it is written, since counts take suffixes such as G
	Devices    idset.Set // in a job's record, by node-wide index
	Sockets    idset.Set // in a node's record, those that the devices are attached to
}

// parseGRES reads a list such as "gpu:a100:2(IDX:0,3),nic:1", "gres:gpu:2" or "gres/gpu=2".
func parseGRES(list string) (items []GRES) {
	for list != "" {
		var head, detail string
		head, detail, list = cutGRES(list)
		parts := strings.FieldsFunc(head, func(r rune) bool { return r == ':' || r == '=' })
		if len(parts) > 0 && parts[0] == "gres" {
			parts = parts[1:]
		}
		if len(parts) == 0 {
			continue
		}
		item := GRES{Name: strings.TrimPrefix(parts[0], "gres/"), Amount: "1"}
		if last := len(parts) - 1; last > 0 && isAmount(parts[last]) {
			item.Amount, parts = parts[last], parts[:last]
		}
		if len(parts) > 1 && parts[1] != "no_consume" {
			item.Type = parts[1]
		}
		item.readDetail(detail)
		items = append(items, item)
	}
	return items
}

// cutGRES takes the first item off a list. The detail in its brackets may hold commas.
func cutGRES(list string) (head, detail, rest string) {
	end := strings.IndexAny(list, ",(")
	switch {
	case end < 0:
		return list, "", ""
	case list[end] == ',':
		return list[:end], "", list[end+1:]
	}
	detail, rest, _ = strings.Cut(list[end+1:], ")")
	return list[:end], detail, rest
}

// isAmount tells 2 and 4G from the type 1g.5gb.
func isAmount(word string) bool {
	suffix := strings.TrimLeft(word, "0123456789")
	return suffix != word && len(suffix) <= 1 && strings.Contains("kmgtp", strings.ToLower(suffix))
}

func (g *GRES) readDetail(detail string) {
	switch key, value, _ := strings.Cut(detail, ":"); key {
	case "IDX":
		g.Devices, _ = idset.Parse(value)
	case "S":
		g.Sockets, _ = idset.Parse(value)
	case "CNT":
		g.Amount = value
	default: // the shards or MPS of each GPU: 0/4,2/4
		for index, part := range strings.Split(detail, ",") {
			if held, _, _ := strings.Cut(part, "/"); count(held) > 0 && index <= idset.MaxID {
				g.Devices = g.Devices.Union(idset.Of(index))
			}
		}
	}
}

func (g GRES) isGPU() bool { return g.Name == "gpu" }

func (g GRES) isPartOfGPU() bool { return g.Name == "shard" || g.Name == "mps" }

// option spells the item as --gres takes it.
func (g GRES) option() string {
	if g.Type == "" {
		return g.Name + ":" + g.Amount
	}
	return g.Name + ":" + g.Type + ":" + g.Amount
}

func countGPUs(items []GRES) (total int) {
	for _, item := range items {
		if item.isGPU() {
			total += min(count(item.Amount), idset.MaxID)
		}
	}
	return total
}

// amountsOf leaves out GPUs, which are booked by their ids. What steps do not consume has the count 0 in a job's record.
func amountsOf(items []GRES) (amounts engine.GRES) {
	for _, item := range items {
		if !item.isGPU() {
			amounts = amounts.Plus(engine.GRES{{Name: item.Name, Count: engine.ParseGRESCount(item.Amount)}})
		}
	}
	return amounts
}
