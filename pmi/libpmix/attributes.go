//go:build cgo

package libpmix

// This file says what ranks can ask about their server and their job.

import (
	"strconv"
	"strings"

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

// jobAttributes is what ranks can ask about their job. From the two maps, libpmix works out where remote ranks are.
func jobAttributes(s pmix.Setup, maps func(nodes, ranks string) []attribute) []attribute {
	byNode, size := s.Job.Layout().RanksByNode(), uint32(s.Job.Size)
	local := byNode[s.Node]
	attributes := []attribute{
		{"pmix.jobid", pmix.Namespace(s.Job.Name)},
		{"pmix.job.size", size},
		{"pmix.univ.size", size},
		{"pmix.max.size", size},
		{"pmix.job.napps", uint32(max(len(s.Job.AppSizes), 1))},
		{"pmix.num.nodes", uint32(len(byNode))},
		{"pmix.local.size", uint32(len(local))},
		{"pmix.lpeers", commaList(local)},
		{"pmix.lldr", rankID(local[0])},
		{"pmix.tmpdir", s.Dir},
		{"pmix.nsdir", s.Dir},
		{"pmix.tdir.rmclean", flag{}},
	}
	attributes = append(attributes, maps(strings.Join(s.Job.Layout().Nodes, ","), processMap(byNode))...)
	for node, ranks := range byNode {
		for place, rank := range ranks {
			attributes = append(attributes, attribute{"pmix.pdata", rankAttributes(s, rank, node, place)})
		}
	}
	return attributes
}

func rankAttributes(s pmix.Setup, rank, node, place int) []attribute {
	return []attribute{
		{"pmix.rank", rankID(rank)}, // must come first
		{"pmix.grank", rankID(rank)},
		{"pmix.appnum", uint32(s.Job.App(rank))},
		{"pmix.lrank", uint16(place)},
		{"pmix.nrank", uint16(place)},
		{"pmix.nodeid", uint32(node)},
		{"pmix.hname", s.Job.Layout().Nodes[node]},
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
