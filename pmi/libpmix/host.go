//go:build cgo

// Package libpmix hosts the site's PMIx library as one node's server. Only glaunch-pmix
// imports it, so that the launcher stays free of cgo.
package libpmix

// #cgo LDFLAGS: -ldl
// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"unicode"

	"glaunch/pmi"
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
	published   map[string]int // by name: the rank of this node that published it

	learning sync.Mutex
	known    map[string]bool // the jobs that libpmix has been told of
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
	current = &host{
		link: link, setup: setup, namespace: C.CString(pmix.Namespace(setup.Job.Name)),
		requests: map[uint64]func(pmix.Frame){}, published: map[string]int{}, known: map[string]bool{setup.Job.Name: true},
	}
	if err := current.start(); err != nil {
		link.Send(pmix.Frame{Kind: pmix.Broken, Data: []byte(err.Error())})
		return nil
	}
	current.follow()
	return os.RemoveAll(setup.Dir) // in case the launcher was killed; libpmix has nothing else to undo
}

// Version loads libpmix as a step with this environment would, and returns what it calls itself.
func Version() (string, error) {
	if _, err := load(libraries("")); err != nil {
		return "", err
	}
	return C.GoString(C.library_version()), nil
}

const otherLibrary = "%s: %w; set GLAUNCH_PMIX_LIBRARY to another libpmix.so.2"

// load returns the first of the paths that the dynamic linker takes.
func load(paths []string) (path string, err error) {
	var why *C.char
	for _, path = range paths {
		why = C.load_library(C.CString(path))
		if why == nil {
			break
		}
	}
	if why != nil {
		return "", fmt.Errorf("%s; install libpmix (Debian: libpmix2, Red Hat: pmix), load its module, or set GLAUNCH_PMIX_LIBRARY to the path of libpmix.so.2", C.GoString(why))
	}
	if err := checkVersion(C.GoString(C.library_version())); err != nil {
		return "", fmt.Errorf(otherLibrary, path, err)
	}
	if why := C.find_functions(); why != nil {
		return "", fmt.Errorf(otherLibrary, path, errors.New(C.GoString(why)))
	}
	return path, nil
}

func (h *host) start() error {
	path, err := load(libraries(C.GoString(h.namespace)))
	if err != nil {
		return err
	}
	if err := h.initialize(); err != nil {
		return fmt.Errorf(otherLibrary, path, err)
	}
	return nil
}

func (h *host) initialize() error {
	C.take_connections_from(pmix.PassingFD)
	if err := check("PMIx_server_init", C.server_init(new(memory).infos(serverAttributes(h.setup)))); err != nil {
		return err
	}
	if C.listener_is_replaced() == 0 {
		return errors.New("its listener cannot be closed to other users")
	}
	if err := h.register(); err != nil {
		return err
	}
	h.link.Send(pmix.Frame{Kind: pmix.Ready})
	return nil
}

// majorVersion reads "OpenPMIx 4.2.2 (PMIx Standard: 4.2)" and "2.2.5" alike.
func majorVersion(version string) (major int) {
	_, _ = fmt.Sscanf(strings.TrimLeftFunc(version, func(r rune) bool { return !unicode.IsDigit(r) }), "%d", &major)
	return major
}

// checkVersion keeps out libpmix 2, which has the same file name and other structures.
func checkVersion(version string) error {
	if majorVersion(version) < 3 {
		return fmt.Errorf("it is libpmix %.40s, and version 3 or later is needed", version)
	}
	return nil
}

// maps writes the lists of nodes and of their ranks as the library reads them: version 3 takes no plain list.
func (h *host) maps(nodes, ranks string) []attribute {
	if majorVersion(C.GoString(C.library_version())) == 3 {
		nodes, ranks = "pmix["+nodes+"]", "pmix["+ranks+"]"
	}
	return []attribute{{"pmix.nmap", nodes}, {"pmix.pmap", ranks}}
}

func (h *host) register() error {
	ranks := h.setup.Job.Layout().RanksByNode()[h.setup.Node]
	err := h.registerJob(h.setup.Job, ranks)
	for i := 0; i < len(ranks) && err == nil; i++ {
		err = check("PMIx_server_register_client", C.register_client(h.namespace, C.uint32_t(ranks[i])))
	}
	return err
}

func (h *host) registerJob(job pmi.Job, local []int) error {
	attributes := jobAttributes(job, h.maps)
	if len(local) > 0 {
		attributes = append(localAttributes(h.setup, local), attributes...)
	}
	m := new(memory)
	infos, count := m.infos(attributes)
	return check("PMIx_server_register_nspace", C.register_namespace(m.namespace(job.Name), C.int(len(local)), infos, count))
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

// send returns where the reply will come.
func (h *host) send(request pmix.Frame) <-chan pmix.Frame {
	reply := make(chan pmix.Frame, 1)
	h.ask(request, func(f pmix.Frame) { reply <- f })
	return reply
}

// tell returns once the node has taken note.
func (h *host) tell(news pmix.Frame) { <-h.send(news) }

func (h *host) replied(reply pmix.Frame) {
	h.mu.Lock()
	replied := h.requests[reply.ID]
	delete(h.requests, reply.ID)
	h.mu.Unlock()
	if replied != nil {
		replied(reply)
	}
}
