package slurm

// This file reads scontrol's records of jobs and nodes.

import (
	"slices"
	"strings"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/engine/idset"
)

// fields holds the first value of each KEY=value word.
type fields map[string]string

func (f fields) add(line string) fields {
	for word := range strings.FieldsSeq(line) {
		key, value, found := strings.Cut(word, "=")
		if _, seen := f[key]; found && !seen {
			f[key] = value
		}
	}
	return f
}

// jobRecord is a job, or a component of a heterogeneous one.
type jobRecord struct {
	fields fields
	nodes  []NodeAllocation
}

// parseJob picks a job's records out of those shown, which for an array's last task include its siblings.
func parseJob(text, id string) (nodes []NodeAllocation, threadsPerCore int) {
	records := slices.DeleteFunc(jobRecords(text), func(r jobRecord) bool {
		return r.fields["JobId"] != id && r.fields["HetJobId"] != id
	})
	for _, record := range records {
		nodes = append(nodes, record.nodes...)
	}
	slices.SortStableFunc(nodes, func(a, b NodeAllocation) int { return a.HetGroup - b.HetGroup })
	if len(records) > 0 {
		limits := records[0].fields["ReqB:S:C:T"]
		threadsPerCore = count(limits[strings.LastIndex(limits, ":")+1:])
	}
	return nodes, threadsPerCore
}

func jobRecords(text string) (records []jobRecord) {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "JobId=") {
			records = append(records, jobRecord{fields: fields{}})
		}
		if len(records) > 0 {
			records[len(records)-1].read(strings.TrimSpace(line))
		}
	}
	for _, record := range records {
		asked, total := parseGRES(record.fields["TresPerNode"]), count(record.fields["NumCPUs"])
		gpuType := record.gpuType()
		for index := range record.nodes {
			node := &record.nodes[index]
			node.HetGroup, node.Asked, node.SpareThreads = count(record.fields["HetJobOffset"]), asked, count(record.fields["ThreadSpec"])
			node.ImpliedGPUType = gpuType
			if node.CutShort {
				node.CPUs = total / len(record.nodes)
			}
		}
		record.implyGPUs()
	}
	return records
}

func (r *jobRecord) read(line string) {
	switch key, _, _ := strings.Cut(line, "="); key {
	case "Nodes":
		r.nodes = append(r.nodes, parseNodes(fields{}.add(line))...)
	case "JobId": // the rest of the line is the user's text
		line, _, _ = strings.Cut(line, " JobName=")
		r.fields.add(line)
	case "Command", "Comment", "WorkDir", "StdIn", "StdOut", "StdErr", "SubmitLine", "Extra":
	default:
		r.fields.add(line)
	}
}

// cutLength is where releases up to 24.11 cut CPU_IDs, even in the middle of a number.
const cutLength = 127

// parseNodes reads "Nodes=n[1-2] CPU_IDs=0-1 Mem=200 GRES=gpu:4(IDX:0-3)".
func parseNodes(line fields) (nodes []NodeAllocation) {
	list := line["CPU_IDs"]
	node := NodeAllocation{CutShort: len(list) == cutLength, Held: parseGRES(line["GRES"]), MemoryMB: int64(count(line["Mem"]))}
	if node.CutShort {
		list = list[:max(strings.LastIndexByte(list, ','), 0)]
	}
	node.CPUIDs, _ = idset.Parse(list)
	node.GPUs = countGPUs(node.Held)
	names, _ := hostlist.Expand(line["Nodes"])
	for _, node.Node = range names {
		nodes = append(nodes, node)
	}
	return nodes
}

// gpuType is the type that the job asked for, if it asked for just one.
func (r jobRecord) gpuType() string {
	var types []string
	for _, key := range []string{"TresPerNode", "TresPerJob", "TresPerTask", "TresPerSocket"} {
		for _, asked := range parseGRES(r.fields[key]) {
			if asked.isGPU() {
				types = append(types, asked.Type)
			}
		}
	}
	types = slices.Compact(types)
	if len(types) != 1 {
		return ""
	}
	return types[0]
}

// implyGPUs tells the GPUs that the job asked for from those that came with an exclusive node.
func (r jobRecord) implyGPUs() {
	perNode := countGPUs(parseGRES(r.fields["TresPerNode"]))
	total := countGPUs(parseGRES(r.fields["TresPerJob"]))
	if perTask := countGPUs(parseGRES(r.fields["TresPerTask"])); total == 0 && perTask > 0 {
		total = perTask * max(count(r.fields["NumTasks"]), len(r.nodes))
	}
	for index := range r.nodes {
		node := &r.nodes[index]
		switch {
		case slices.ContainsFunc(node.Held, GRES.isPartOfGPU): // a step repeats the job's request for shards too
			node.ImpliedGPUs = allGPUs
		case perNode > 0:
			node.ImpliedGPUs = min(perNode, node.GPUs)
		case total > 0: // earlier nodes take all they can, leaving one for each later node
			node.ImpliedGPUs = min(max(total-(len(r.nodes)-index-1), 1), node.GPUs)
			total = max(total-node.ImpliedGPUs, 1)
		case countGPUs(parseGRES(r.fields["TresPerSocket"])) > 0:
			node.ImpliedGPUs = node.GPUs
		}
	}
}

func addNodeDetails(nodes []NodeAllocation, text string) {
	records := map[string]fields{}
	for line := range strings.Lines(text) {
		record := fields{}.add(line)
		records[record["NodeName"]] = record
	}
	for index := range nodes {
		if record, found := records[nodes[index].Node]; found {
			nodes[index].readNode(record)
		}
	}
}

func (s *NodeAllocation) readNode(record fields) {
	s.Address, s.NodeCPUs, s.Installed = record["NodeAddr"], count(record["CPUTot"]), parseGRES(record["Gres"])
	s.Sockets, s.Cores, s.Threads = count(record["Sockets"]), count(record["CoresPerSocket"]), count(record["ThreadsPerCore"])
	s.Reserved, _ = idset.Parse(record["CPUSpecList"])
	s.Binding, s.Features = bindingOf(record), []string{}
	if features := record["ActiveFeatures"]; features != "" && features != "(null)" {
		s.Features = strings.Split(features, ",")
	}
}

// bindingOf reads a node's or a partition's default binding.
func bindingOf(record fields) engine.CPUBindMode {
	unit := strings.TrimSuffix(record["CpuBind"], "s")
	if unit != "none" {
		unit += "s"
	}
	return binding(unit)
}
