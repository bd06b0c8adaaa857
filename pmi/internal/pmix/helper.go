package pmix

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"glaunch/pmi"
)

// helper is a running glaunch-pmix, as the node sees it.
type helper struct {
	config          Config
	link            *Link
	socket, passing *os.File
	stop            func()
	settled         chan struct{} // closed once the helper is ready, or never will be
}

func startHelper(config Config, broken func(error)) (*helper, error) {
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, err
	}
	socket, farSocket, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer closeAll(farSocket)
	passing, farPassing, err := socketPair()
	if err != nil {
		closeAll(socket)
		return nil, err
	}
	defer closeAll(farPassing)
	stop, err := config.StartHelper(helperEnvironment(config.Environ), []*os.File{farSocket, farPassing})
	if err != nil {
		closeAll(socket, passing)
		return nil, fmt.Errorf("%w; install glaunch-pmix beside glaunch, and libpmix (Debian: libpmix2)", err)
	}
	h := &helper{config: config, link: NewLink(socket), socket: socket, passing: passing, stop: stop, settled: make(chan struct{})}
	h.link.SendSetup(Setup{Job: config.Local.Job, Node: config.Local.Node.Index, Dir: config.Dir})
	go func() { broken(h.serve()) }()
	return h, nil
}

// socketPair makes the near end non-blocking, so that closing it wakes its reader.
func socketPair() (near, far *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	_ = unix.SetNonblock(fds[0], true)
	return os.NewFile(uintptr(fds[0]), "pmix link"), os.NewFile(uintptr(fds[1]), "pmix link"), nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// helperEnvironment is the step's, so that the helper loads the libpmix that the tasks would, without an outer
// step's PMIx settings and the tasks' preloaded tools. The hash store lets a script run one program after
// another, and hwloc's search for devices would triple the start-up time.
func helperEnvironment(environ []string) []string {
	env := slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
		name, _, isSet := strings.Cut(variable, "=")
		isPMIx := strings.HasPrefix(name, "PMIX_") && !strings.HasPrefix(name, "PMIX_MCA_") && name != "PMIX_INSTALL_PREFIX"
		return !isSet || isPMIx || name == "PMIX_MCA_gds" || name == "PMIX_MCA_psec" || name == "LD_PRELOAD" || strings.HasPrefix(name, "HWLOC_")
	})
	return append(env, "PMIX_MCA_gds=hash", NativeSecurity, "HWLOC_PLUGINS_PATH=/dev/null",
		"HWLOC_COMPONENTS=-pci,-linuxio,-opencl,-cuda,-nvml,-rsmi,-levelzero,-gl,-x86")
}

// pass leaves it to serve to explain a helper that has gone.
func (h *helper) pass(conn int) error {
	raw, err := h.passing.SyscallConn()
	if err != nil {
		return err
	}
	_ = raw.Write(func(fd uintptr) bool {
		err = unix.Sendmsg(int(fd), []byte{0}, unix.UnixRights(conn), nil, unix.MSG_NOSIGNAL)
		return !errors.Is(err, unix.EAGAIN)
	})
	if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) {
		return nil
	}
	return os.NewSyscallError("sendmsg", err)
}

func (h *helper) serve() error {
	settle := sync.OnceFunc(func() { close(h.settled) })
	defer settle()
	for {
		switch f, err := h.link.Receive(); {
		case err != nil:
			return errors.New("glaunch-pmix ended unexpectedly")
		case f.Kind == Broken:
			return errors.New(string(f.Data))
		case f.Kind == Ready:
			settle()
		default:
			h.take(f)
		}
	}
}

// take replies to Connected, Finalized and Aborted only after noting them. The rank waits for
// that reply, so nothing that it said is still on its way when it exits.
func (h *helper) take(f Frame) {
	local := h.config.Local
	switch f.Kind {
	case Connected:
		local.Join(f.Rank, pmi.PMIx)
	case Finalized:
		local.Finalize(f.Rank, pmi.PMIx)
	case Aborted:
		local.Abort(f.Rank, f.Code, string(f.Data))
	case Fence:
		h.forward(f.ID, pmi.Message{Kind: pmi.Fence, Name: f.Name, Ranks: f.Numbers, Jobs: slices.Concat(f.Lists...), Data: f.Data})
		return
	case Publish, Unpublish, Lookup, Await:
		kinds := [...]pmi.Kind{Publish: pmi.Publish, Unpublish: pmi.Unpublish, Lookup: pmi.Lookup, Await: pmi.Await}
		h.forward(f.ID, pmi.Message{Kind: kinds[f.Kind], Name: f.Name, Port: string(f.Data), Rank: f.Rank})
		return
	case Fetch:
		h.forward(f.ID, pmi.Message{Kind: pmi.Fetch, Name: f.Name, Rank: f.Rank})
		return
	case Spawn:
		h.forward(f.ID, pmi.Message{Kind: pmi.Start, Rank: f.Rank, Programs: f.programs()})
		return
	case Describe:
		h.forward(f.ID, pmi.Message{Kind: pmi.Describe, Name: f.Name})
		return
	case Reply:
		h.config.Send(&pmi.Message{Kind: pmi.Answer, ID: f.ID, OK: f.Code == 0, Data: f.Data})
		return
	}
	h.link.Send(Frame{Kind: Reply, ID: f.ID})
}

func (h *helper) forward(id uint64, request pmi.Message) {
	h.config.Local.Ask(request, func(answer *pmi.Message) {
		reply := Frame{Name: answer.Name, Rank: answer.Rank, Numbers: []int{answer.Round}, Data: answer.Data}
		if answer.Layout != nil {
			reply = jobFrame(pmi.NewJob(request.Name, *answer.Layout, answer.Ranks...))
		}
		reply.Kind, reply.ID = Reply, id
		if answer.Port != "" {
			reply.Data = []byte(answer.Port)
		}
		if !answer.OK {
			reply.Code = 1
		}
		h.link.Send(reply)
	})
}

func (h *helper) close() {
	closeAll(h.socket, h.passing)
	h.stop()
}
