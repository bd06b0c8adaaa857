//go:build cgo

package libpmix

// #include "shim.h"
import "C"

import (
	"strconv"
	"strings"
	"unsafe"

	"glaunch/pmi/internal/pmix"
)

// attribute is a pmix_info_t. Its value is a flag, string, uint16, uint32, rankID or []attribute.
type attribute struct {
	key   string
	value any
}

type (
	flag   struct{} // a boolean that is true
	rankID uint32
)

func serverAttributes(s pmix.Setup) []attribute {
	return []attribute{
		{"pmix.srvr.tmpdir", s.Dir},
		{"pmix.sys.tmpdir", s.Dir},
		{"pmix.hname", s.Job.Nodes[s.Node]},
		{"pmix.srv.nspace", pmix.ServerName},
		{"pmix.srv.rank", rankID(0)},
	}
}

// jobAttributes is what ranks can ask about their job. From the two maps, libpmix works out where remote ranks are.
func jobAttributes(s pmix.Setup) []attribute {
	byNode, size := s.Job.RanksByNode(), uint32(s.Job.Size())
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
		{"pmix.nmap", strings.Join(s.Job.Nodes, ",")},
		{"pmix.pmap", processMap(byNode)},
	}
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
		{"pmix.hname", s.Job.Nodes[node]},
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

func toC(attributes []attribute) (*C.info_t, C.size_t) {
	count := C.size_t(len(attributes))
	first := C.new_infos(count)
	infos := unsafe.Slice(first, count)
	for i, a := range attributes {
		a.fill(&infos[i])
	}
	return first, count
}

func (a attribute) fill(info *C.info_t) {
	key := (*C.char)(unsafe.Pointer(unsafe.StringData(a.key + "\x00")))
	switch value := a.value.(type) {
	case flag:
		C.set_number(info, key, C.TYPE_BOOL, 1)
	case uint16:
		C.set_number(info, key, C.TYPE_UINT16, C.uint32_t(value))
	case uint32:
		C.set_number(info, key, C.TYPE_UINT32, C.uint32_t(value))
	case rankID:
		C.set_number(info, key, C.TYPE_RANK, C.uint32_t(value))
	case string:
		C.set_string(info, key, C.CString(value))
	case []attribute:
		members, count := toC(value)
		C.set_array(info, key, members, count)
	}
}
