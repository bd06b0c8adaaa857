//go:build cgo

package libpmix

// #include "shim.h"
import "C"

import (
	"maps"
	"math"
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
	fence := current.fenceOf(unsafe.Slice(procs, count))
	fence.Data = slices.Clone(borrow(data, size))
	current.meet(fence, deliverTo(callback, argument))
	return C.SUCCESS
}

//export onFetch
func onFetch(proc *C.proc_t, callback, argument unsafe.Pointer) C.int {
	request, deliver := pmix.Frame{Kind: pmix.Fetch, Name: jobOf(proc), Rank: int(proc.rank)}, deliverTo(callback, argument)
	isAboutJob := request.Rank > math.MaxInt32
	if request.Name == current.setup.Job.Name && isAboutJob {
		return C.NOT_FOUND
	}
	go func() {
		isKnown := current.learn(request.Name)
		if isKnown && isAboutJob {
			deliver(pmix.Frame{})
		} else {
			current.ask(request, deliver)
		}
	}()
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
		C.deliver_data(callback, argument, statusOf(reply), C.CBytes(reply.Data), C.size_t(len(reply.Data)))
	}
}

func statusOf(reply pmix.Frame) C.int {
	if reply.Code != 0 {
		return C.NOT_FOUND
	}
	return C.SUCCESS
}

func jobOf(proc *C.proc_t) string { return pmix.JobName(C.GoString(&proc.nspace[0])) }

// fenceOf lists the participants in one form for all nodes: sorted, with jobs only if they are not all this one.
func (h *host) fenceOf(procs []C.proc_t) pmix.Frame {
	ranksOfJob := map[string][]int{}
	for i := range procs {
		job := jobOf(&procs[i])
		ranksOfJob[job] = append(ranksOfJob[job], int(procs[i].rank))
	}
	fence := pmix.Frame{Kind: pmix.Fence}
	var jobs []string
	for _, job := range slices.Sorted(maps.Keys(ranksOfJob)) {
		ranks := slices.Compact(slices.Sorted(slices.Values(ranksOfJob[job])))
		fence.Numbers, jobs = append(fence.Numbers, ranks...), append(jobs, slices.Repeat([]string{job}, len(ranks))...)
	}
	own := h.setup.Job
	switch {
	case len(ranksOfJob) != 1 || jobs[0] != own.Name:
		fence.Lists = [][]string{jobs}
	case len(jobs) == own.Size || slices.Max(fence.Numbers) >= own.Size:
		fence.Numbers = nil
	}
	return fence
}

// meet brings this node to a fence, once libpmix knows all the jobs in it.
func (h *host) meet(fence pmix.Frame, passed func(pmix.Frame)) {
	if fence.Lists == nil {
		h.ask(fence, passed)
		return
	}
	go func() {
		for _, job := range slices.Compact(slices.Clone(fence.Lists[0])) {
			h.learn(job) // the exchange refuses a fence with a job that it does not know either
		}
		h.ask(fence, passed)
	}()
}
