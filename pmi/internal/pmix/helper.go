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
	config       Config
	link         *Link
	socket, door *os.File
	stop         func()
	settled      chan struct{} // closed once the helper is ready, or never will be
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
	door, farDoor, err := socketPair()
	if err != nil {
		closeAll(socket)
		return nil, err
	}
	defer closeAll(farDoor)
	stop, err := config.StartHelper(helperEnvironment(os.Environ()), []*os.File{farSocket, farDoor})
	if err != nil {
		closeAll(socket, door)
		return nil, fmt.Errorf("%w; install glaunch-pmix beside glaunch, and libpmix (Debian: libpmix2)", err)
	}
	h := &helper{config: config, link: NewLink(socket), socket: socket, door: door, stop: stop, settled: make(chan struct{})}
	h.link.SendSetup(config.Setup)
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

// helperEnvironment drops an outer step's PMIx settings. The hash store lets a script run one program after
// another, and hwloc's search for devices would triple the start-up time.
func helperEnvironment(environ []string) []string {
	env := slices.DeleteFunc(environ, func(v string) bool {
		isPMIx := strings.HasPrefix(v, "PMIX_") && !strings.HasPrefix(v, "PMIX_MCA_") && !strings.HasPrefix(v, "PMIX_INSTALL_PREFIX=")
		return isPMIx || strings.HasPrefix(v, "PMIX_MCA_gds=") || strings.HasPrefix(v, "HWLOC_")
	})
	return append(env, "PMIX_MCA_gds=hash", "HWLOC_PLUGINS_PATH=/dev/null",
		"HWLOC_COMPONENTS=-pci,-linuxio,-opencl,-cuda,-nvml,-rsmi,-levelzero,-gl,-x86")
}

// handOver leaves it to serve to explain a helper that has gone.
func (h *helper) handOver(conn int) error {
	raw, err := h.door.SyscallConn()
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
		h.forward(f.ID, pmi.Message{Kind: pmi.Fence, Ranks: f.Numbers, Data: f.Data})
		return
	case Fetch:
		h.forward(f.ID, pmi.Message{Kind: pmi.Fetch, Rank: f.Rank})
		return
	case Reply:
		h.config.Send(&pmi.Message{Kind: pmi.Answer, ID: f.ID, OK: f.Code == 0, Data: f.Data})
		return
	}
	h.link.Send(Frame{Kind: Reply, ID: f.ID})
}

func (h *helper) forward(id uint64, request pmi.Message) {
	h.config.Local.Ask(request, func(answer *pmi.Message) {
		reply := Frame{Kind: Reply, ID: id, Data: answer.Data}
		if !answer.OK {
			reply.Code = 1
		}
		h.link.Send(reply)
	})
}

func (h *helper) close() {
	closeAll(h.socket, h.door)
	h.stop()
}
