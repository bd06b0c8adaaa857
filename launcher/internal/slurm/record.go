package slurm

// This file reads scontrol's records of jobs and nodes.

import (
	"slices"
	"strings"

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
	shares []NodeAllocation
}

// parseJob picks a job's records out of those shown, which for an array's last task include its siblings.
func parseJob(text, id string) (shares []NodeAllocation, threadsPerCore int) {
	records := slices.DeleteFunc(jobRecords(text), func(r jobRecord) bool {
		return r.fields["JobId"] != id && r.fields["HetJobId"] != id
	})
	for _, record := range records {
		shares = append(shares, record.shares...)
	}
	slices.SortStableFunc(shares, func(a, b NodeAllocation) int { return a.HetGroup - b.HetGroup })
	if len(records) > 0 {
		limits := records[0].fields["ReqB:S:C:T"]
		threadsPerCore = count(limits[strings.LastIndex(limits, ":")+1:])
	}
	return shares, threadsPerCore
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
		for index := range record.shares {
			share := &record.shares[index]
			share.HetGroup, share.Asked, share.SpareThreads = count(record.fields["HetJobOffset"]), asked, count(record.fields["ThreadSpec"])
			if share.CutShort {
				share.CPUs = total / len(record.shares)
			}
		}
		record.implyGPUs()
	}
	return records
}

func (r *jobRecord) read(line string) {
	switch key, _, _ := strings.Cut(line, "="); key {
	case "Nodes":
		r.shares = append(r.shares, parseShares(fields{}.add(line))...)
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

// parseShares reads "Nodes=n[1-2] CPU_IDs=0-1 Mem=200 GRES=gpu:4(IDX:0-3)".
func parseShares(line fields) (shares []NodeAllocation) {
	list := line["CPU_IDs"]
	share := NodeAllocation{CutShort: len(list) == cutLength, Held: parseGRES(line["GRES"]), MemoryMB: int64(count(line["Mem"]))}
	if share.CutShort {
		list = list[:max(strings.LastIndexByte(list, ','), 0)]
	}
	share.CPUIDs, _ = idset.Parse(list)
	share.GPUs = countGPUs(share.Held)
	names, _ := hostlist.Expand(line["Nodes"])
	for _, share.Node = range names {
		shares = append(shares, share)
	}
	return shares
}

// implyGPUs tells the GPUs that the job asked for from those that came with an exclusive node.
func (r jobRecord) implyGPUs() {
	perNode := countGPUs(parseGRES(r.fields["TresPerNode"]))
	total := countGPUs(parseGRES(r.fields["TresPerJob"]))
	if perTask := countGPUs(parseGRES(r.fields["TresPerTask"])); total == 0 && perTask > 0 {
		total = perTask * max(count(r.fields["NumTasks"]), len(r.shares))
	}
	for index := range r.shares {
		share := &r.shares[index]
		switch {
		case slices.ContainsFunc(share.Held, GRES.isPartOfGPU): // a step repeats the job's request for shards too
			share.ImpliedGPUs = allGPUs
		case perNode > 0:
			share.ImpliedGPUs = min(perNode, share.GPUs)
		case total > 0: // earlier nodes take all they can, leaving one for each later node
			share.ImpliedGPUs = min(max(total-(len(r.shares)-index-1), 1), share.GPUs)
			total = max(total-share.ImpliedGPUs, 1)
		case countGPUs(parseGRES(r.fields["TresPerSocket"])) > 0:
			share.ImpliedGPUs = share.GPUs
		}
	}
}

func addNodeDetails(shares []NodeAllocation, text string) {
	nodes := map[string]fields{}
	for line := range strings.Lines(text) {
		node := fields{}.add(line)
		nodes[node["NodeName"]] = node
	}
	for index := range shares {
		if node, found := nodes[shares[index].Node]; found {
			shares[index].readNode(node)
		}
	}
}

func (s *NodeAllocation) readNode(node fields) {
	s.Address, s.NodeCPUs, s.Installed = node["NodeAddr"], count(node["CPUTot"]), parseGRES(node["Gres"])
	s.Sockets, s.Cores, s.Threads = count(node["Sockets"]), count(node["CoresPerSocket"]), count(node["ThreadsPerCore"])
	s.Reserved, _ = idset.Parse(node["CPUSpecList"])
	s.Features = []string{}
	if features := node["ActiveFeatures"]; features != "" && features != "(null)" {
		s.Features = strings.Split(features, ",")
	}
}
