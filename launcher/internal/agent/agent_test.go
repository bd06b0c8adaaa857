package agent

import (
	"bytes"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"glaunch/engine"
	share "glaunch/launcher/internal/node"
	"glaunch/launcher/internal/wire"
)

// A process may have only one host.
var testHost = sync.OnceValue(share.NewHost)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serveOnLoopback(t *testing.T, secret wire.Secret, handle func(*wire.Link)) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	go secret.Serve(listener, handle)
	return listener.Addr().String()
}

func testAgent(t *testing.T) (*agent, *Client) {
	a := newAgent(must(wire.NewSecret()), engine.Node{Name: "n1"}, t.TempDir(), testHost())
	member := Member{Name: "n1", Status: Up, Addresses: []string{serveOnLoopback(t, a.secret, a.handle)}}
	return a, &Client{roster: &Roster{Version: version(), Secret: a.secret, Members: []Member{member}}}
}

func specOf(script string) share.Spec {
	return share.Spec{
		Node: "n1", Mark: 1<<62 + uint64(time.Now().UnixNano()), KillWait: time.Minute, PMIOffer: "none",
		Programs: []share.Program{{Env: []string{"PATH=" + os.Getenv("PATH")}, Dir: "/"}},
		Tasks:    []share.Task{{Command: []string{"sh", "-c", script}, Input: share.Source{Relayed: true}, Output: share.Sink{Kind: share.ToLauncher}}},
	}
}

func TestStreamsCrossIntact(t *testing.T) {
	_, client := testAgent(t)
	var got bytes.Buffer
	ended := make(chan struct{})
	handle := must(client.Start("n1", specOf("cat"), func(report share.Report) {
		switch report.Kind {
		case share.Output:
			got.Write(report.Data)
		case share.Ended:
			close(ended)
		}
	}))
	piece := []byte(strings.Repeat("some text\n", 5000))
	for range 10 * window {
		handle.Send(share.Order{Kind: share.Input, Data: piece})
	}
	handle.Send(share.Order{Kind: share.Input})
	if <-ended; !bytes.Equal(got.Bytes(), bytes.Repeat(piece, 10*window)) {
		t.Errorf("got %d bytes", got.Len())
	}
}

func TestBlockedStreamsHoldUpNoSignalOrExit(t *testing.T) {
	_, client := testAgent(t)
	flowing, unblock, others := make(chan struct{}), make(chan struct{}), make(chan share.Report, 4)
	noteFlow := sync.OnceFunc(func() { close(flowing) })
	handle := must(client.Start("n1", specOf("exec yes"), func(report share.Report) {
		switch report.Kind {
		case share.Output:
			noteFlow()
			<-unblock
		case share.InputClosed: // comes with the exit, in either order
		default:
			others <- report
		}
	}))
	go func() {
		for range 100 {
			handle.Send(share.Order{Kind: share.Input, Data: make([]byte, 64<<10)})
		}
	}()
	<-flowing
	handle.Send(share.Order{Kind: share.Signal, Signal: syscall.SIGUSR1})
	if exit := <-others; exit.Kind != share.Exited || exit.Status.Signal() != syscall.SIGUSR1 {
		t.Errorf("%+v", exit)
	}
	close(unblock)
	if last := <-others; last.Kind != share.Ended {
		t.Errorf("%+v", last)
	}
}

func TestOtherVersionsAndNodesAreRefused(t *testing.T) {
	_, client := testAgent(t)
	roster := client.Roster()
	for want, greeting := range map[string]hello{"another version": {1, "n1", forShare}, "leads to n1": {version(), "n2", forShare}} {
		if _, err := roster.greet(roster.Members[0].Addresses[0], greeting); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestSignalsArePairedWithTheKeepers(t *testing.T) {
	keeper, keeperEnd, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	own, delivered := make(chan os.Signal, 1), make(chan jobSignal)
	go func() {
		followSignals(keeper, own, func(signal jobSignal) { delivered <- signal })
		close(delivered)
	}()
	for _, want := range []jobSignal{{syscall.SIGUSR1, false}, {syscall.SIGUSR2, true}} {
		if _, _ = keeperEnd.Write([]byte{byte(want.number)}); want.everyone {
			own <- want.number
		}
		if got := <-delivered; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	_ = keeperEnd.Close()
	if got, more := <-delivered; more {
		t.Errorf("got %+v", got)
	}
}

func TestArrivalAfterALoginScriptsChatter(t *testing.T) {
	sent := arrival{"n1", "4711", "@x", "10.0.0.1", true}
	if got, ok := parseArrival("Welcome" + sent.String()); !ok || got != sent {
		t.Errorf("%+v", got)
	}
	if _, ok := parseArrival("srun: error: glaunch-agent not found\n"); ok {
		t.Error("an error passed for an arrival")
	}
}
