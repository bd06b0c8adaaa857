package probe

// This file finds a rank's GPUs, and asks glaunch-nvml how busy they are.

import (
	"cmp"
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"glaunch/launcher/internal/cluster/gpu/report"
	"glaunch/launcher/internal/sys/helpers"
	"glaunch/launcher/internal/sys/process"
)

const helperLimit = 5 * time.Second

func visibleGPUs(environ []byte) (gpus []GPU) {
	ids := cmp.Or(variable(environ, "CUDA_VISIBLE_DEVICES"), variable(environ, "ROCR_VISIBLE_DEVICES"), variable(environ, "ZE_AFFINITY_MASK"))
	for _, id := range strings.FieldsFunc(ids, func(char rune) bool { return char == ',' }) {
		gpus = append(gpus, GPU{ID: id})
	}
	return gpus
}

func measureGPUs(supervisor *process.Supervisor, ranks []Rank) {
	if !slices.ContainsFunc(ranks, func(rank Rank) bool { return len(rank.GPUs) > 0 }) {
		return
	}
	loads := gpuLoads(supervisor)
	for _, rank := range ranks {
		for index := range rank.GPUs {
			rank.GPUs[index].measure(loads)
		}
	}
}

// gpuLoads returns nothing on a node without the helper or NVIDIA's driver.
func gpuLoads(supervisor *process.Supervisor) (loads []report.Load) {
	path, err := helpers.Find("glaunch-nvml")
	if err != nil {
		return nil
	}
	// The helper loads NVML itself, so binding its symbols at the start would end it.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "LD_BIND_NOW=") })
	printed, _ := supervisor.Output(process.Command{Path: path, Args: []string{path, report.LoadOption}, Env: env}, helperLimit)
	_ = json.Unmarshal(printed, &loads)
	return loads
}

// measure knows a GPU as CUDA does: by its position, or by the beginning of its UUID.
func (g *GPU) measure(loads []report.Load) {
	for index, load := range loads {
		if g.ID == strconv.Itoa(index) || strings.HasPrefix(g.ID, "GPU-") && strings.HasPrefix(load.UUID, g.ID) {
			g.Measured, g.Percent, g.MemoryKB = load.Measured, load.Percent, load.MemoryKB
		}
	}
}
