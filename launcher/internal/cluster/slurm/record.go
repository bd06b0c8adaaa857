package slurm

// This file reads scontrol's records of jobs and nodes.

import (
	"errors"
	"maps"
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

// afterName starts the first line of a job's record that is sure to be Slurm's own, since the name before it may have any lines.
const afterName = "\n   UserId="

// parseJob picks a job's records out of those shown, which for an array's last task include its siblings. The job's own comes first.
func parseJob(text, id string) (records []jobRecord, err error) {
	mistakable := &NeedsSrunError{"the name, comment or arguments of job " + id + " look like scontrol's own lines, so its record cannot be read"}
	before, rest, _ := strings.Cut(text, afterName)
	seen := map[string]bool{}
	bodies := strings.Split(rest, afterName)
	for index, body := range bodies {
		ids, _, _ := strings.Cut(before, " JobName=")
		record := jobRecord{fields: fields{}.add(ids)}
		own := record.fields["JobId"]
		isOurs := own == id || record.fields["HetJobId"] == id
		if seen[own] || !isOurs && record.fields["ArrayJobId"] != id {
			return nil, mistakable
		}
		seen[own], before = true, ""
		if next := strings.LastIndex(body, "\n\nJobId="); next >= 0 && index < len(bodies)-1 {
			body, before = body[:next], body[next:]
		}
		if isOurs {
			record.read(body)
			records = append(records, record)
		}
	}
	slices.SortStableFunc(records, func(a, b jobRecord) int { return count(a.fields["HetJobOffset"]) - count(b.fields["HetJobOffset"]) })
	if len(records) == 0 || records[0].fields["JobId"] != id || slices.ContainsFunc(records, jobRecord.lacksNodes) || len(records) < records[0].components() {
		return nil, errors.New("scontrol does not show job " + id + ": its answer is incomplete")
	}
	return records, nil
}

func (r jobRecord) isRunning() bool {
	return slices.Contains([]string{"RUNNING", "CONFIGURING", "SUSPENDED", "STOPPED", "RESIZING", "SIGNALING"}, r.fields["JobState"])
}

func (r jobRecord) lacksNodes() bool {
	return r.fields["JobState"] == "" || r.isRunning() && (len(r.nodes) == 0 || slices.ContainsFunc(r.nodes, func(node NodeAllocation) bool { return node.CPUIDs.Empty() }))
}

// components counts those that scontrol shows with this record.
func (r jobRecord) components() (total int) {
	if r.fields["HetJobId"] != r.fields["JobId"] {
		return 1
	}
	for run := range strings.SplitSeq(r.fields["HetJobIdSet"], ",") {
		first, last, _ := strings.Cut(run, "-")
		total += max(count(last)-count(first), 0) + 1
	}
	return total
}

// read knows a line by its first key and its place. Slurm's own fields come first, then the user's texts, and then the requests for GRES.
func (r *jobRecord) read(body string) {
	head, tail, _ := strings.Cut(body, "\n   MinCPUsNode=")
	for line := range strings.Lines(head) {
		switch key, _, _ := strings.Cut(line, "="); key {
		case "     Nodes":
			r.nodes = append(r.nodes, parseNodes(fields{}.add(line))...)
		case "   HetJobIdSet", "   JobState", "   Requeue", "   RunTime", "   SubmitTime", "   StartTime", "   Partition", "   BatchHost", "   NumNodes", "   Socks/Node":
			r.fields.add(line)
		}
	}
	requests := fields{}
	for line := range strings.Lines(tail) {
		switch key, _, _ := strings.Cut(line, "="); key {
		case "   Command", "   SubmitLine", "   WorkDir", "   Comment", "   Extra", "   StdErr", "   StdIn", "   StdOut", "   Power":
			clear(requests) // so far they were lines of a text
		case "   GresEnforceBind", "   TresPerJob", "   TresPerNode", "   TresPerSocket", "   TresPerTask":
			requests.add(line)
		}
	}
	maps.Copy(r.fields, requests)
	r.describeNodes()
}

func (r *jobRecord) describeNodes() {
	asked, gpuType := parseGRES(r.fields["TresPerNode"]), r.gpuType()
	for index := range r.nodes {
		node := &r.nodes[index]
		node.HetGroup, node.SpareThreads = count(r.fields["HetJobOffset"]), count(r.fields["ThreadSpec"])
		node.Asked, node.ImpliedGPUType = asked, gpuType
		if node.CutShort {
			node.CPUs = count(r.fields["NumCPUs"]) / len(r.nodes)
		}
	}
	r.implyGPUs()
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

// nodeRecords reads one record a line, up to the administrator's texts.
func nodeRecords(text string) map[string]fields {
	records := map[string]fields{}
	for line := range strings.Lines(text) {
		for _, key := range []string{" Reason=", " Comment=", " Extra="} {
			line, _, _ = strings.Cut(line, key)
		}
		record := fields{}.add(line)
		records[record["NodeName"]] = record
	}
	return records
}

func addNodeDetails(nodes []NodeAllocation, text string) {
	records := nodeRecords(text)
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
