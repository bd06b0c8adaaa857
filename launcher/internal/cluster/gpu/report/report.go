// Package report is what glaunch-nvml prints and glaunch reads: a node's NVIDIA GPUs, as JSON.
package report

import "glaunch/engine/idset"

// Report lists the GPUs that the caller may use, in NVML's order, which is that of their PCI addresses.
type Report struct {
	GPUs []GPU `json:"gpus"`
}

// GPU is one physical GPU. What the driver would not tell is left empty.
type GPU struct {
	Lost      bool       `json:"lost,omitempty"`
	Model     string     `json:"model"`
	UUID      string     `json:"uuid"`
	PCI       string     `json:"pci"` // as sysfs spells it
	Minor     int        `json:"minor"`
	CPUs      idset.Set  `json:"cpus"`
	Links     []int      `json:"links"` // NVLinks to each GPU of the report
	MIG       bool       `json:"mig,omitempty"`
	Instances []Instance `json:"instances,omitempty"`
}

// Instance is one MIG instance.
type Instance struct {
	Model           string `json:"model"`
	UUID            string `json:"uuid"`
	GPUInstance     int    `json:"gpu_instance"`
	ComputeInstance int    `json:"compute_instance"`
}

// LoadOption makes glaunch-nvml print a Load for each GPU of its Report, as a JSON array.
const LoadOption = "--load"

// Load is how busy a GPU has been in the last moment. The driver does not measure one that is split by MIG.
type Load struct {
	UUID     string `json:"uuid"`
	Measured bool   `json:"measured"`
	Percent  int    `json:"percent"` // of the time in which a kernel ran
	MemoryKB int64  `json:"memory_kb"`
}
