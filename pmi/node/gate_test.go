package node

import (
	"io"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/pmi/internal/pmix"
)

// knock connects to a node's PMIx port with a socket that uid owns.
func (r *rig) knock(node, uid int) *os.File {
	r.t.Helper()
	address, _ := unix.Getsockname(r.servers[node].listener)
	fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err := unix.Fchown(fd, uid, -1); err != nil {
		r.t.Skip("needs root, to own a socket as another user")
	}
	if err := unix.Connect(fd, address); err != nil {
		r.t.Fatal(err)
	}
	_ = unix.SetNonblock(fd, true)
	conn := os.NewFile(uintptr(fd), "client")
	_ = conn.SetDeadline(time.Now().Add(patience))
	r.t.Cleanup(func() { _ = conn.Close() })
	r.poll()
	return conn
}

// fakeHelper is the far end of a helper's descriptors.
type fakeHelper struct {
	*pmix.Link
	socket, door *os.File
}

func (r *rig) fakeHelpers() <-chan fakeHelper {
	started := make(chan fakeHelper, len(r.servers))
	keep := func(file *os.File) *os.File {
		fd, _ := unix.Dup(int(file.Fd()))
		return os.NewFile(uintptr(fd), "helper")
	}
	r.startHelper = func(_ []string, files []*os.File) (func(), error) {
		socket := keep(files[0])
		started <- fakeHelper{pmix.NewLink(socket), socket, keep(files[1])}
		return func() {}, nil
	}
	return started
}

func (h fakeHelper) becomeReady(t *testing.T, node int) fakeHelper {
	if setup, err := h.ReceiveSetup(); err != nil || setup.Node != node || setup.Job.Nodes[1] != "n1" {
		t.Fatalf("got %+v, %v", setup, err)
	}
	h.Send(pmix.Frame{Kind: pmix.Ready})
	return h
}

func TestAnotherUserIsDroppedAndFailsNothing(t *testing.T) {
	r := newRig(t, "", 0, 0)
	if _, err := r.knock(0, os.Geteuid()+1).Read(make([]byte, 1)); err != io.EOF {
		t.Errorf("got %v, want the connection closed", err)
	}
	r.wantNoFailure()
}

func TestMissingHelperSaysWhatToInstall(t *testing.T) {
	r := newRig(t, "", 0, 0)
	r.knock(0, os.Geteuid())
	r.wantFailure("1 no helper; install glaunch-pmix")
}

func TestHelpersAreStartedOnDemandAndJoined(t *testing.T) {
	r := newRig(t, "", 0, 1)
	started := r.fakeHelpers()
	r.knock(0, os.Geteuid())
	first := (<-started).becomeReady(t, 0)
	if n, err := first.door.Read(make([]byte, 1)); n != 1 {
		t.Fatalf("no connection was handed over: %v", err)
	}

	first.Send(pmix.Frame{Kind: pmix.Fetch, ID: 5, Rank: 1})
	second := (<-started).becomeReady(t, 1)
	request, _ := second.Receive()
	second.Send(pmix.Frame{Kind: pmix.Reply, ID: request.ID, Data: []byte("card")})
	if reply, _ := first.Receive(); request.Rank != 1 || reply.ID != 5 || string(reply.Data) != "card" {
		t.Errorf("%+v was answered by %+v", request, reply)
	}

	_ = second.socket.Close()
	r.wantFailure("1 PMIx: glaunch-pmix ended unexpectedly")
	r.servers[0].Close()
	if _, err := os.Stat(r.servers[0].config.ScratchDir); err == nil {
		t.Error("the scratch folder is left")
	}
	r.wantNoFailure()
}
