//go:build cgo

package libpmix

// #include "shim.h"
import "C"

import (
	"slices"
	"unsafe"

	"glaunch/pmi/internal/pmix"
)

// These functions run on libpmix's own thread.

//export onConnected
func onConnected(rank C.uint32_t) {
	current.tell(pmix.Frame{Kind: pmix.Connected, Rank: int(rank)})
}

//export onFinalized
func onFinalized(rank C.uint32_t) {
	current.tell(pmix.Frame{Kind: pmix.Finalized, Rank: int(rank)})
}

//export onAborted
func onAborted(rank C.uint32_t, code C.int, text *C.char) {
	words := C.GoString(text)
	if words == "N/A" { // Open MPI's placeholder
		words = ""
	}
	current.tell(pmix.Frame{Kind: pmix.Aborted, Rank: int(rank), Code: int(code), Data: []byte(words)})
}

//export onFence
func onFence(procs *C.proc_t, count C.size_t, data *C.char, size C.size_t, callback, argument unsafe.Pointer) C.int {
	ranks, ours := current.participants(unsafe.Slice(procs, count))
	if !ours {
		return C.NOT_SUPPORTED
	}
	current.ask(pmix.Frame{Kind: pmix.Fence, Numbers: ranks, Data: borrow(data, size)}, deliverTo(callback, argument))
	return C.SUCCESS
}

//export onFetch
func onFetch(proc *C.proc_t, callback, argument unsafe.Pointer) C.int {
	if !current.owns(proc) || int(proc.rank) >= current.setup.Job.Size {
		return C.NOT_FOUND
	}
	current.ask(pmix.Frame{Kind: pmix.Fetch, Rank: int(proc.rank)}, deliverTo(callback, argument))
	return C.SUCCESS
}

//export onFetched
func onFetched(id C.uintptr_t, status C.int, data *C.char, size C.size_t) {
	current.link.Send(pmix.Frame{Kind: pmix.Reply, ID: uint64(id), Code: int(status), Data: borrow(data, size)})
}

// borrow is valid until the callback returns.
func borrow(data *C.char, size C.size_t) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(data)), size)
}

func deliverTo(callback, argument unsafe.Pointer) func(pmix.Frame) {
	return func(reply pmix.Frame) {
		status := C.int(C.SUCCESS)
		if reply.Code != 0 {
			status = C.NOT_FOUND
		}
		C.deliver_data(callback, argument, status, C.CBytes(reply.Data), C.size_t(len(reply.Data)))
	}
}

func (h *host) owns(proc *C.proc_t) bool {
	return C.GoString(&proc.nspace[0]) == C.GoString(h.namespace)
}

// participants returns a fence's ranks in one form for all nodes: sorted, and none for the whole job.
func (h *host) participants(procs []C.proc_t) (ranks []int, ours bool) {
	for i := range procs {
		if !h.owns(&procs[i]) {
			return nil, false
		}
		ranks = append(ranks, int(procs[i].rank))
	}
	slices.Sort(ranks)
	ranks = slices.Compact(ranks)
	size := h.setup.Job.Size
	if isWildcard := func(rank int) bool { return rank >= size }; len(ranks) == size || slices.ContainsFunc(ranks, isWildcard) {
		return nil, true
	}
	return ranks, true
}
