// The cluster file's format. Users keep these files, so a field may be added but never changed.

package allocation

import (
	"glaunch/engine"
	"glaunch/engine/topology"
)

const describedName = "the described cluster"

type clusterEntry struct {
	ThreadsPerCore int         `json:"threads_per_core,omitzero"`
	EnforceBinding bool        `json:"enforce_binding,omitzero"`
	Site           siteEntry   `json:"site,omitzero"`
	Nodes          []nodeEntry `json:"nodes"`
}

type siteEntry struct {
	BlockAcrossSockets bool   `json:"block_across_sockets,omitzero"`
	PackNodes          bool   `json:"pack_nodes,omitzero"`
	OneTaskPerCore     bool   `json:"one_task_per_core,omitzero"`
	WholeStepsTakeGPUs bool   `json:"whole_steps_take_gpus,omitzero"`
	Unconfined         bool   `json:"unconfined,omitzero"`
	GPUsInRankOrder    bool   `json:"gpus_in_rank_order,omitzero"`
	BySwitch           bool   `json:"by_switch,omitzero"`
	ConfinesDevices    bool   `json:"confines_devices,omitzero"`
	Binding            string `json:"binding,omitzero"`
	Fallback           string `json:"fallback_binding,omitzero"`
}

type nodeEntry struct {
	Name         string     `json:"name"`
	Cores        []string   `json:"cores"`
	Sockets      []string   `json:"sockets"`
	NUMA         []string   `json:"numa"`
	Caches       []string   `json:"caches,omitzero"`
	CoresAreCPUs bool       `json:"cores_are_cpus,omitzero"`
	GPUs         []gpuEntry `json:"gpus"`
	Features     []string   `json:"features,omitzero"`
	Job          jobEntry   `json:"job"`
}

type gpuEntry struct {
	CPUs    string `json:"cpus"`
	Vendor  string `json:"vendor,omitzero"`
	Model   string `json:"model,omitzero"`
	Type    string `json:"type,omitzero"`
	UUID    string `json:"uuid,omitzero"`
	PCI     string `json:"pci,omitzero"`
	Minor   *int   `json:"minor,omitzero"`
	Token   string `json:"token,omitzero"`
	SlurmID *int   `json:"slurm_id,omitzero"`
	Links   []int  `json:"links,omitzero"`
}

// jobEntry is the job's part of a node. What is left out means all.
type jobEntry struct {
	CPUs           *string `json:"cpus"`
	GPUs           *string `json:"gpus"`
	MemoryMB       *int64  `json:"memory_mb,omitzero"`
	ImpliedGPUs    *int    `json:"implied_gpus,omitzero"`
	ImpliedGPUType string  `json:"implied_gpu_type,omitzero"`
	CPULimit       int     `json:"cpu_limit,omitzero"`
	HetGroup       int     `json:"het_group,omitzero"`
	Switch         int     `json:"switch,omitzero"`

	GRES        []amountEntry `json:"gres,omitzero"`
	ImpliedGRES []amountEntry `json:"implied_gres,omitzero"`
}

type amountEntry struct {
	Name  string `json:"name"`
	Count uint64 `json:"count"`
}

func gresOf(entries []amountEntry) (gres engine.GRES) {
	const most = 1 << 56
	for _, entry := range entries {
		gres = gres.Plus(engine.GRES{{Name: entry.Name, Count: int64(min(entry.Count, most))}})
	}
	return gres
}

func amountEntriesOf(gres engine.GRES) (entries []amountEntry) {
	for _, amount := range gres {
		entries = append(entries, amountEntry{amount.Name, uint64(amount.Count)})
	}
	return entries
}

func bindingNames() map[engine.CPUBindMode]string {
	return map[engine.CPUBindMode]string{
		engine.BindUnnamed: "", engine.BindNone: "none", engine.BindThreads: "threads",
		engine.BindCores: "cores", engine.BindSockets: "sockets", engine.BindNUMA: "ldoms",
	}
}

func vendorNamed(name string) (topology.Vendor, bool) {
	switch vendor := topology.Vendor(name); vendor {
	case topology.NVIDIA, "nvidia":
		return topology.NVIDIA, true
	default:
		return vendor, vendor == topology.AMD || vendor == topology.Intel
	}
}
