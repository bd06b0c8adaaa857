//go:build cgo

package libpmix

// This file serves the meetings of some of a family's ranks, each as a named fence: PMIx_Connect,
// and the groups from which Open MPI 5 makes the communicators of an MPI session.

// #include "shim.h"
import "C"

import (
	"fmt"
	"math"
	"runtime/cgo"
	"slices"
	"unsafe"

	"glaunch/pmi/internal/pmix"
)

//export onMeet
func onMeet(procs *C.proc_t, count C.size_t, callback, argument unsafe.Pointer) C.int {
	fence := current.fenceOf(unsafe.Slice(procs, count))
	fence.Name = "connection"
	current.meet(fence, func(reply pmix.Frame) { C.deliver_status(callback, argument, statusOf(reply)) })
	return C.SUCCESS
}

//export onGroup
func onGroup(operation C.int, name *C.char, procs *C.proc_t, count C.size_t, infos *C.info_t, infoCount C.size_t, callback, argument unsafe.Pointer) C.int {
	members := slices.Clone(unsafe.Slice(procs, count))
	if operation > C.GROUP_DESTRUCT {
		return C.NOT_SUPPORTED
	}
	directives := unsafe.Slice(infos, infoCount)
	if isSet(directives, "pmix.grp.lcl") && !isSet(directives, "pmix.grp.actxid") {
		return C.DONE_AT_ONCE // one node needs no fence, and libpmix 5 would ask twice for an answer that comes later
	}
	fence := current.fenceOf(members)
	fence.Name, fence.Data = fmt.Sprint("group ", operation, " ", C.GoString(name)), contribution(directives)
	current.meet(fence, func(reply pmix.Frame) {
		m := new(memory)
		var results []attribute
		if operation == C.GROUP_CONSTRUCT && reply.Code == 0 {
			// Open MPI's own context ids count up from 0.
			results = append(m.gathered(reply.Data),
				attribute{"pmix.grp.ctxid", size(math.MaxUint32 - reply.Numbers[0])}, attribute{"pmix.grp.mbrs", members})
		}
		first, count := m.infos(results)
		C.deliver_infos(callback, argument, statusOf(reply), first, count, C.uintptr_t(cgo.NewHandle(m)))
	})
	return C.SUCCESS
}

const endpoints = "pmix.grp.endpt"

// contribution is what this node's members want the others to know.
func contribution(infos []C.info_t) (packed []byte) {
	for i := range infos {
		key := keyOf(&infos[i])
		if key == endpoints || key == "pmix.grp.infoarray" || key == "pmix.grp.info" && namesItsAuthor(&infos[i].value) {
			packed = append(packed, pack(&infos[i])...)
		}
	}
	return packed
}

// namesItsAuthor is true from version 6 on. Before that, libpmix has put the same among the endpoints.
func namesItsAuthor(value *C.value_t) bool {
	if value.kind != C.TYPE_ARRAY {
		return false
	}
	array := dataOf[*C.array_t](value)
	return array.kind == C.TYPE_INFO && array.count > 0 && keyOf((*C.info_t)(array.members)) == "pmix.procid"
}

// gathered is all nodes' contributions. Up to version 5, endpoints are bytes, which libpmix wants in one piece.
func (m *memory) gathered(packed []byte) (results []attribute) {
	var joined []byte
	for _, a := range m.unpack(packed) {
		if value := m.value(a.value); a.key == endpoints && value.kind == C.TYPE_BYTES {
			part := dataOf[C.bytes_t](&value)
			joined = append(joined, borrow((*C.char)(part.start), part.size)...)
		} else {
			results = append(results, a)
		}
	}
	if len(joined) > 0 {
		results = append(results, attribute{endpoints, joined})
	}
	return results
}
