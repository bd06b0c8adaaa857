package report

// LoadOption makes glaunch-nvml print a Load for each GPU of its Report, as a JSON array.
const LoadOption = "--load"

// Load is how busy a GPU has been in the last moment. The driver does not measure one that is split by MIG.
type Load struct {
	UUID     string `json:"uuid"`
	Measured bool   `json:"measured"`
	Percent  int    `json:"percent"` // of the time in which a kernel ran
	MemoryKB int64  `json:"memory_kb"`
}
