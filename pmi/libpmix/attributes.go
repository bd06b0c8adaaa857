//go:build cgo

package libpmix

// This file says what ranks can ask about their server and their job.

import (
	"strconv"
	"strings"

	"glaunch/pmi"
	"glaunch/pmi/internal/pmix"
)

func serverAttributes(s pmix.Setup) []attribute {
	return []attribute{
		{"pmix.srvr.tmpdir", s.Dir},
		{"pmix.sys.tmpdir", s.Dir},
		{"pmix.hname", s.Job.Layout().Nodes[s.Node]},
		{"pmix.srv.nspace", pmix.ServerName},
		{"pmix.srv.rank", rankID(0)},
	}
}

// localAttributes is what only the job's own ranks can ask about it.
func localAttributes(s pmix.Setup, local []int) []attribute {
	attributes := []attribute{
		{"pmix.univ.size", uint32(s.Job.Universe)},
		{"pmix.local.size", uint32(len(local))},
		{"pmix.lpeers", commaList(local)},
		{"pmix.lldr", rankID(local[0])},
		{"pmix.tmpdir", s.Dir},
		{"pmix.nsdir", s.Dir},
		{"pmix.tdir.rmclean", flag{}},
	}
	if parent := s.Job.Parent; parent != nil {
		attributes = append(attributes, attribute{"pmix.spawned", flag{}}, attribute{"pmix.parent", procOf(parent.Name, parent.Rank)})
	}
	return attributes
}

// jobAttributes is what ranks can ask about any job. From the two maps, libpmix works out where remote ranks are.
func jobAttributes(job pmi.Job, maps func(nodes, ranks string) []attribute) []attribute {
	layout := job.Layout()
	byNode := layout.RanksByNode()
	attributes := []attribute{
		{"pmix.jobid", pmix.Namespace(job.Name)},
		{"pmix.job.size", uint32(job.Size)},
		{"pmix.max.size", uint32(job.Size)},
		{"pmix.job.napps", uint32(max(len(job.AppSizes), 1))},
		{"pmix.num.nodes", uint32(len(byNode))},
	}
	attributes = append(attributes, maps(strings.Join(layout.Nodes, ","), processMap(byNode))...)
	for node, ranks := range byNode {
		for place, rank := range ranks {
			attributes = append(attributes, attribute{"pmix.pdata", rankAttributes(job, rank, node, place)})
		}
	}
	return attributes
}

func rankAttributes(job pmi.Job, rank, node, place int) []attribute {
	return []attribute{
		{"pmix.rank", rankID(rank)}, // must come first
		{"pmix.grank", rankID(rank)},
		{"pmix.appnum", uint32(job.App(rank))},
		{"pmix.lrank", uint16(place)},
		{"pmix.nrank", uint16(place)},
		{"pmix.nodeid", uint32(node)},
		{"pmix.hname", job.Layout().Nodes[node]},
	}
}

func processMap(byNode [][]int) string {
	lists := make([]string, len(byNode))
	for node, ranks := range byNode {
		lists[node] = commaList(ranks)
	}
	return strings.Join(lists, ";")
}

func commaList(ranks []int) string {
	texts := make([]string, len(ranks))
	for i, rank := range ranks {
		texts[i] = strconv.Itoa(rank)
	}
	return strings.Join(texts, ",")
}
