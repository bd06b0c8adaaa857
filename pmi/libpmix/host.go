//go:build cgo

// Package libpmix hosts the site's PMIx library as one node's server. Only glaunch-pmix
// imports it, so that the launcher stays free of cgo.
package libpmix

// #cgo LDFLAGS: -ldl
// #include "shim.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"glaunch/pmi/internal/pmix"
)

// host passes libpmix's requests to the node, and the node's to libpmix.
type host struct {
	link      *pmix.Link
	setup     pmix.Setup
	namespace *C.char

	mu          sync.Mutex
	requests    map[uint64]func(pmix.Frame)
	lastRequest uint64
}

// current is how callbacks find the host: libpmix allows one server a process, and gives them no context.
var current *host

// Serve runs the server until the node closes the link. It reports its own failures over the link.
func Serve() error {
	// Slurm may send the job's signals to all its processes, and ranks that catch one still need their server.
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	link := pmix.NewLink(os.NewFile(pmix.LinkFD, "link"))
	setup, err := link.ReceiveSetup()
	if err != nil {
		return errors.New("this program is started by glaunch when a task speaks PMIx, and is of no use by itself")
	}
	current = &host{link: link, setup: setup, namespace: C.CString(pmix.Namespace(setup.Job.Name)), requests: map[uint64]func(pmix.Frame){}}
	if err := current.start(); err != nil {
		link.Send(pmix.Frame{Kind: pmix.Broken, Data: []byte(err.Error())})
		return nil
	}
	current.follow()
	return os.RemoveAll(setup.Dir) // in case the launcher was killed; libpmix has nothing else to undo
}

func (h *host) start() error {
	path := cmp.Or(os.Getenv("GLAUNCH_PMIX_LIBRARY"), "libpmix.so.2")
	if why := C.load_library(C.CString(path)); why != nil {
		return fmt.Errorf("%s; install libpmix (Debian: libpmix2, Red Hat: pmix), or set GLAUNCH_PMIX_LIBRARY to the path of libpmix.so.2", C.GoString(why))
	}
	if err := h.initialize(); err != nil {
		return fmt.Errorf("%s: %w; set GLAUNCH_PMIX_LIBRARY to another libpmix.so.2", path, err)
	}
	return nil
}

func (h *host) initialize() error {
	C.use_door(pmix.DoorFD)
	if err := check("PMIx_server_init", C.server_init(toC(serverAttributes(h.setup)))); err != nil {
		return err
	}
	if C.door_is_in_use() == 0 {
		return errors.New("its listener cannot be closed to other users")
	}
	if err := h.register(); err != nil {
		return err
	}
	h.link.Send(pmix.Frame{Kind: pmix.Ready})
	return nil
}

func (h *host) register() error {
	ranks := h.setup.Job.RanksByNode()[h.setup.Node]
	infos, count := toC(jobAttributes(h.setup))
	err := check("PMIx_server_register_nspace", C.register_namespace(h.namespace, C.int(len(ranks)), infos, count))
	for i := 0; i < len(ranks) && err == nil; i++ {
		err = check("PMIx_server_register_client", C.register_client(h.namespace, C.uint32_t(ranks[i])))
	}
	return err
}

func check(call string, status C.int) error {
	if status == C.SUCCESS || status == C.DONE_AT_ONCE {
		return nil
	}
	return fmt.Errorf("%s failed with status %d", call, status)
}

// follow never waits for libpmix, whose thread may be waiting for a reply.
func (h *host) follow() {
	for {
		f, err := h.link.Receive()
		switch {
		case err != nil:
			return
		case f.Kind == pmix.Reply:
			h.replied(f)
		case f.Kind == pmix.Fetch:
			if status := C.request_data(h.namespace, C.uint32_t(f.Rank), C.uintptr_t(f.ID)); status != C.SUCCESS {
				h.link.Send(pmix.Frame{Kind: pmix.Reply, ID: f.ID, Code: int(status)})
			}
		}
	}
}

func (h *host) ask(request pmix.Frame, replied func(pmix.Frame)) {
	h.mu.Lock()
	h.lastRequest++
	request.ID = h.lastRequest
	h.requests[request.ID] = replied
	h.mu.Unlock()
	h.link.Send(request)
}

// tell returns once the node has taken note.
func (h *host) tell(news pmix.Frame) {
	noted := make(chan struct{})
	h.ask(news, func(pmix.Frame) { close(noted) })
	<-noted
}

func (h *host) replied(reply pmix.Frame) {
	h.mu.Lock()
	replied := h.requests[reply.ID]
	delete(h.requests, reply.ID)
	h.mu.Unlock()
	if replied != nil {
		replied(reply)
	}
}
