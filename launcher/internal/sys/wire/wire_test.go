package wire

import (
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func newSecret(t *testing.T) Secret {
	secret, err := NewSecret()
	if err != nil {
		t.Fatal(err)
	}
	return secret
}

// echoServer answers each text with itself.
func echoServer(t *testing.T, secret Secret, network, address string) string {
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go secret.Serve(listener, func(link *Link) {
		defer link.Close()
		for text := ""; link.Receive(&text) == nil; {
			link.Send(&text)
		}
	})
	return listener.Addr().String()
}

func echo(secret Secret, address string) error {
	link, err := secret.Dial(address)
	if err != nil {
		return err
	}
	defer link.Close()
	sent, got := "hello", ""
	link.Send(&sent)
	if err := link.Receive(&got); err != nil || got == sent {
		return err
	}
	return errors.New("wrong echo")
}

func TestOnlyTheKeyOpensALink(t *testing.T) {
	secret, other := newSecret(t), newSecret(t)
	address := echoServer(t, secret, "tcp", "127.0.0.1:0")
	if err := echo(secret, address); err != nil {
		t.Fatal(err)
	}
	if echo(other, address) == nil {
		t.Error("another job's key was served")
	}
	if echo(Secret{other.Key, secret.Certificate}, address) == nil {
		t.Error("the certificate without its key was served")
	}
	if echo(secret, echoServer(t, Secret{other.Key, secret.Certificate}, "tcp", "127.0.0.1:0")) == nil {
		t.Error("a server without the key was trusted")
	}
}

func TestAnOversizedFrameEndsOnlyItsLink(t *testing.T) {
	address := echoServer(t, Secret{}, "unix", "@glaunch-wire-test-"+strconv.Itoa(os.Getpid()))
	conn, err := Connect(address)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_, _ = conn.Write([]byte{0xff, 0xff, 0xff, 0xff})
	if answer, _ := io.ReadAll(conn); len(answer) > 0 {
		t.Errorf("answered %q", answer)
	}
	if err := echo(Secret{}, address); err != nil {
		t.Error(err)
	}
}

func TestSilenceIsNotAFullWindow(t *testing.T) {
	long := uint32(SilenceLimit.Milliseconds())
	for name, c := range map[string]struct {
		info   unix.TCPInfo
		silent bool
	}{
		"data is lost":           {unix.TCPInfo{Unacked: 2, Retransmits: 5, Last_ack_recv: long}, true},
		"probes are lost":        {unix.TCPInfo{Probes: 3, Last_ack_recv: long}, true},
		"a brief loss":           {unix.TCPInfo{Unacked: 2, Retransmits: 2, Last_ack_recv: 900}, false},
		"the reader is stopped":  {unix.TCPInfo{Probes: 1, Last_ack_recv: 10 * long}, false},
		"the reader has resumed": {unix.TCPInfo{Unacked: 2, Last_ack_recv: 10 * long}, false},
	} {
		if isSilent(&c.info) != c.silent {
			t.Errorf("%s: want silent=%v", name, c.silent)
		}
	}
}

// With data in flight the kernel would try for a quarter of an hour.
func TestALinkThatWasIdleNoticesLostData(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	secret := newSecret(t)
	link, err := secret.Dial(echoServer(t, secret, "tcp", "127.0.0.1:0"))
	if err != nil {
		t.Fatal(err)
	}
	defer link.Close()
	deadline := time.AfterFunc(6*SilenceLimit, func() { link.breakOff(errors.New("the test gave up")) })
	defer deadline.Stop()
	for isWatched := true; isWatched; time.Sleep(10 * time.Millisecond) {
		link.mutex.Lock()
		isWatched = link.watch != nil
		link.mutex.Unlock()
	}
	raw, _ := link.raw.(*net.TCPConn).SyscallConn()
	if closed := raw.Control(func(fd uintptr) {
		dropAll := &unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
		err = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, dropAll)
	}); closed != nil || err != nil {
		t.Fatalf("an idle link stayed under watch (%v), or cannot be cut (%v)", closed, err)
	}
	text := "hello"
	link.Send(&text)
	if err := link.Receive(&text); !errors.Is(err, ErrSilence) {
		t.Errorf("got %v; want silence", err)
	}
}
