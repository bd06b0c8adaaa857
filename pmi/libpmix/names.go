//go:build cgo

package libpmix

// This file serves PMIx_Publish and its relatives from the step's exchange. They carry MPI_Publish_name,
// and the first words of MPI_Comm_connect and MPI_Comm_accept.

// #include "shim.h"
import "C"

import (
	"strings"
	"time"
	"unsafe"

	"glaunch/pmi/internal/pmix"
)

// An entry at the exchange is one of these, and then the packed info.
const (
	lasting byte = iota
	readOnce
)

//export onPublish
func onPublish(rank C.uint32_t, first *C.info_t, count C.size_t, callback, argument unsafe.Pointer) C.int {
	infos, life := unsafe.Slice(first, count), lasting
	if value := find(infos, "pmix.persist"); value != nil && dataOf[uint8](value) == C.PERSIST_FIRST_READ {
		life = readOnce
	}
	var requests []pmix.Frame
	for i := range infos {
		if name := keyOf(&infos[i]); !strings.HasPrefix(name, "pmix.") { // the others are directives
			requests = append(requests, pmix.Frame{Kind: pmix.Publish, Name: name, Rank: int(rank), Data: append([]byte{life}, pack(&infos[i])...)})
		}
	}
	go func() { C.deliver_status(callback, argument, current.change(requests, C.DUPLICATE_KEY)) }()
	return C.SUCCESS
}

//export onUnpublish
func onUnpublish(rank C.uint32_t, keys **C.char, callback, argument unsafe.Pointer) C.int {
	names := texts(keys)
	if len(names) == 0 {
		names = current.publishedBy(int(rank))
	}
	requests := make([]pmix.Frame, len(names))
	for i, name := range names {
		requests[i] = pmix.Frame{Kind: pmix.Unpublish, Name: name}
	}
	go func() { C.deliver_status(callback, argument, current.change(requests, C.NOT_FOUND)) }()
	return C.SUCCESS
}

// change returns refused if any of the requests was.
func (h *host) change(requests []pmix.Frame, refused C.int) C.int {
	status := C.int(C.SUCCESS)
	for _, request := range requests {
		reply := <-h.send(request)
		h.mu.Lock()
		switch {
		case reply.Code != 0:
			status = refused
		case request.Kind == pmix.Publish:
			h.published[request.Name] = request.Rank
		default:
			delete(h.published, request.Name)
		}
		h.mu.Unlock()
	}
	return status
}

func (h *host) publishedBy(rank int) (names []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for name, publisher := range h.published {
		if publisher == rank {
			names = append(names, name)
		}
	}
	return names
}

//export onLookup
func onLookup(keys **C.char, first *C.info_t, count C.size_t, callback, argument unsafe.Pointer) C.int {
	infos, names, kind := unsafe.Slice(first, count), texts(keys), pmix.Lookup
	if isSet(infos, "pmix.wait") {
		kind = pmix.Await
	}
	var timeout <-chan time.Time
	if value := find(infos, "pmix.timeout"); value != nil && dataOf[C.int](value) > 0 {
		timeout = time.After(time.Duration(dataOf[C.int](value)) * time.Second)
	}
	go func() {
		var m memory
		defer m.free()
		entries, status := current.lookUp(&m, kind, names, timeout)
		C.deliver_published(callback, argument, status, inC(&m, entries...), C.size_t(len(entries)))
	}()
	return C.SUCCESS
}

func (h *host) lookUp(m *memory, kind pmix.Kind, names []string, timeout <-chan time.Time) (entries []C.published_t, status C.int) {
	for _, name := range names {
		select {
		case <-timeout:
			return nil, C.TIMED_OUT
		case reply := <-h.send(pmix.Frame{Kind: kind, Name: name}):
			if reply.Code == 0 {
				entries = append(entries, h.read(m, name, reply)...)
			}
		}
	}
	if len(entries) == 0 {
		return nil, C.NOT_FOUND
	}
	return entries, C.SUCCESS
}

func (h *host) read(m *memory, name string, reply pmix.Frame) (entries []C.published_t) {
	if reply.Data[0] == readOnce {
		h.change([]pmix.Frame{{Kind: pmix.Unpublish, Name: name}}, C.NOT_FOUND)
	}
	for _, a := range m.unpack(reply.Data[1:]) {
		entry := C.published_t{publisher: procOf(reply.Name, reply.Rank), value: m.value(a.value)}
		setText(entry.key[:], name)
		entries = append(entries, entry)
	}
	return entries
}

// texts reads a list that ends with NULL, or is NULL.
func texts(list **C.char) (all []string) {
	for ; list != nil && *list != nil; list = (**C.char)(unsafe.Add(unsafe.Pointer(list), unsafe.Sizeof(*list))) {
		all = append(all, C.GoString(*list))
	}
	return all
}
