package wire

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// issued is a daemon's own key, with the coordinator's certificate.
func issued(coordinator Credential) Credential {
	own := must(NewCredential())
	own.Issuer, own.Certificate = coordinator.Issuer, must(coordinator.Certify(own.PublicKey()))
	return own
}

// echoServer answers each text with itself.
func echoServer(t testing.TB, server Credential, network, address string) string {
	listener := must(net.Listen(network, address))
	t.Cleanup(func() { _ = listener.Close() })
	go server.Serve(listener, func(link *Link) {
		defer link.Close()
		for text := ""; link.Receive(&text) == nil; {
			link.Send(&text)
		}
	})
	return listener.Addr().String()
}

func echo(caller Credential, socket, address string) error {
	_, err := echoIn(Session{}, caller, socket, address)
	return err
}

func echoIn(session Session, caller Credential, socket, address string) (Session, error) {
	link, err := caller.Dial(context.Background(), socket, address, session)
	if err != nil {
		return Session{}, err
	}
	defer link.Close()
	sent, got := "hello", ""
	link.Send(&sent)
	if err := link.Receive(&got); err != nil || got == sent {
		return link.Session(), err
	}
	return Session{}, errors.New("wrong echo")
}

func TestASessionOpensLinksToItsAgentOnly(t *testing.T) {
	coordinator, stranger := must(NewCredential()), must(NewCredential())
	agent, successor := issued(coordinator), issued(coordinator)
	socket, address := SocketOf(agent.PublicKey()), echoServer(t, agent, "tcp", "127.0.0.1:0")
	if session, err := echoIn(Session{}, stranger, socket, address); err == nil || session.Ticket != nil {
		t.Error("another job's key was given a session")
	}
	session := must(echoIn(Session{}, coordinator, socket, address))
	if _, err := echoIn(session, Credential{}, socket, address); err != nil {
		t.Error("the session was not resumed:", err)
	}
	if _, err := echoIn(Session{Ticket: session.Ticket}, stranger, socket, address); err == nil {
		t.Error("the ticket, which crosses the network in the clear, was enough")
	}
	next, nextAddress := SocketOf(successor.PublicKey()), echoServer(t, successor, "tcp", "127.0.0.1:0")
	if _, err := echoIn(session, stranger, next, nextAddress); err == nil {
		t.Error("another agent resumed it")
	}
	if _, err := echoIn(session, coordinator, next, address); err == nil {
		t.Error("its agent passed for another")
	}
	if _, err := echoIn(session, coordinator, next, nextAddress); err != nil {
		t.Error("a stale session kept the credential from being shown:", err)
	}
}

func TestOnlyTheJobsKeysOpenALink(t *testing.T) {
	coordinator, other := must(NewCredential()), must(NewCredential())
	agent, caller := issued(coordinator), issued(coordinator)
	socket, address := SocketOf(agent.PublicKey()), echoServer(t, agent, "tcp", "127.0.0.1:0")
	if err := errors.Join(echo(coordinator, socket, address), echo(caller, socket, address)); err != nil {
		t.Fatal(err)
	}
	if echo(other, socket, address) == nil || echo(issued(other), socket, address) == nil {
		t.Error("another job's key was served")
	}
	if echo(Credential{other.Key, caller.Certificate, caller.Issuer}, socket, address) == nil {
		t.Error("the certificate without its key was served")
	}
	if echo(caller, socket, echoServer(t, Credential{other.Key, agent.Certificate, agent.Issuer}, "tcp", "127.0.0.1:0")) == nil {
		t.Error("a server without the key was trusted")
	}
	if echo(coordinator, socket, echoServer(t, caller, "tcp", "127.0.0.1:0")) == nil {
		t.Error("one of the job's daemons passed for another")
	}
}

func TestAnOversizedFrameEndsOnlyItsLink(t *testing.T) {
	socket := echoServer(t, Credential{}, "unix", "@glaunch-wire-test-"+strconv.Itoa(os.Getpid()))
	conn := must(net.Dial("unix", socket))
	defer func() { _ = conn.Close() }()
	_, _ = conn.Write([]byte{0x7f, 0x7f, 0x7f, 0x7f})
	if answer, _ := io.ReadAll(conn); len(answer) > 0 {
		t.Errorf("answered %q", answer)
	}
	if err := echo(Credential{}, socket, ""); err != nil {
		t.Error(err)
	}
}

// With data in flight the kernel would try for a quarter of an hour.
func TestACutLinkIsDoubtedAndThenGivenUp(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	own := must(NewCredential())
	link := must(own.Dial(t.Context(), SocketOf(own.Issuer), echoServer(t, own, "tcp", "127.0.0.1:0"), Session{}))
	defer link.Close()
	doubts := make(chan bool, 100)
	link.SetPatience(doubtAfter + 2*heartbeat)
	link.OnDoubt(func() { doubts <- link.InDoubt() })
	control(link.raw, func(fd int) {
		dropAll := &unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
		if err := unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, dropAll); err != nil {
			t.Fatal(err)
		}
	})
	defer time.AfterFunc(time.Minute, link.Close).Stop()
	text := "hello"
	link.Send(&text)
	if err := link.Receive(&text); !errors.Is(err, ErrSilence) || len(doubts) == 0 || !<-doubts {
		t.Errorf("got %v after %d doubts; want silence", err, len(doubts))
	}
}

func TestStrangerProcess(*testing.T) {
	if name := os.Getenv("WIRE_TEST_SOCKET"); name != "" { // it runs only as another test's child
		defer must(net.Listen("unix", name)).Close()
		_ = os.Stdout.Close()
		_, _ = io.ReadAll(os.Stdin)
	}
}

func TestAnotherUsersSocketNeitherBlocksANameNorIsCalled(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to be another user")
	}
	name := Rendezvous(t.TempDir())
	stranger := exec.Command("/proc/self/exe", "-test.run=TestStrangerProcess")
	stranger.Env, stranger.Dir = []string{"WIRE_TEST_SOCKET=" + name.usual()}, "/"
	stranger.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	input, ready := must(stranger.StdinPipe()), must(stranger.StdoutPipe())
	if err := stranger.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = input.Close(), stranger.Wait() }()
	_, _ = io.ReadAll(ready)
	if must(name.Call()) != nil {
		t.Fatal("the stranger was taken for the holder")
	}
	listener := must(name.Take())
	if listener == nil || listener.Addr().String() == name.usual() {
		t.Fatal("the name was not taken beside the stranger's")
	}
	defer listener.Close()
	if must(name.Take()) != nil || must(name.Call()) == nil {
		t.Error("the holder is not found")
	}
}
