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
		for index := range record.shares {
			record.shares[index].HetGroup = count(record.fields["HetJobOffset"])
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

// parseShares reads "Nodes=n[1-2] CPU_IDs=0-1 Mem=200 GRES=gpu:4(IDX:0-3)".
func parseShares(line fields) (shares []NodeAllocation) {
	names, _ := hostlist.Expand(line["Nodes"])
	ids, _ := idset.Parse(line["CPU_IDs"])
	for _, name := range names {
		shares = append(shares, NodeAllocation{
			Node: name, CPUIDs: ids, CPUs: ids.Len(), GPUs: countGPUs(line["GRES"]), MemoryMB: int64(count(line["Mem"])),
		})
	}
	return shares
}

// implyGPUs tells the GPUs that the job asked for from those that came with an exclusive node.
func (r jobRecord) implyGPUs() {
	perNode := countGPUs(r.fields["TresPerNode"])
	total := countGPUs(r.fields["TresPerJob"])
	if perTask := countGPUs(r.fields["TresPerTask"]); total == 0 && perTask > 0 {
		total = perTask * max(count(r.fields["NumTasks"]), len(r.shares))
	}
	for index := range r.shares {
		share := &r.shares[index]
		switch {
		case perNode > 0:
			share.ImpliedGPUs = min(perNode, share.GPUs)
		case total > 0: // earlier nodes take all they can, leaving one for each later node
			share.ImpliedGPUs = min(max(total-(len(r.shares)-index-1), 1), share.GPUs)
			total = max(total-share.ImpliedGPUs, 1)
		case countGPUs(r.fields["TresPerSocket"]) > 0:
			share.ImpliedGPUs = share.GPUs
		}
	}
}

// countGPUs adds up a list such as "gpu:a100:2(IDX:0,3),nic:1", "gres:gpu:2" or "cpu=4,gres/gpu=2".
func countGPUs(list string) (total int) {
	for item := range strings.SplitSeq(list, ",") {
		item, detail, _ := strings.Cut(item, "(")
		parts := strings.FieldsFunc(item, func(r rune) bool { return r == ':' || r == '=' || r == '/' })
		if len(parts) > 0 && parts[0] == "gres" {
			parts = parts[1:]
		}
		if len(parts) == 0 || parts[0] != "gpu" {
			continue
		}
		last := parts[len(parts)-1]
		if counted, found := strings.CutPrefix(detail, "CNT:"); found {
			last = strings.TrimSuffix(counted, ")")
		}
		if strings.Trim(last, "0123456789") != "" {
			last = "1"
		}
		total += count(last)
	}
	return total
}

func addNodeDetails(shares []NodeAllocation, text string) {
	nodes := map[string]fields{}
	for line := range strings.Lines(text) {
		node := fields{}.add(line)
		nodes[node["NodeName"]] = node
	}
	for index := range shares {
		if node, found := nodes[shares[index].Node]; found {
			share := &shares[index]
			share.Address, share.NodeCPUs, share.Features = node["NodeAddr"], count(node["CPUTot"]), []string{}
			share.Sockets, share.Cores, share.Threads = count(node["Sockets"]), count(node["CoresPerSocket"]), count(node["ThreadsPerCore"])
			if features := node["ActiveFeatures"]; features != "" && features != "(null)" {
				share.Features = strings.Split(features, ",")
			}
		}
	}
}
