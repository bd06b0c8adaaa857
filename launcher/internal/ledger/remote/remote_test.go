package remote

import (
	"context"
	"errors"
	"net"
	"syscall"
	"testing"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/allocation"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/process"
	"glaunch/launcher/internal/wire"
)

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

func TestRemoteLedger(t *testing.T) {
	secret, dir, served := must(wire.NewSecret()), t.TempDir(), make(chan error)
	link := must(secret.Dial(serveOnLoopback(t, secret, func(link *wire.Link) {
		served <- Serve(link, dir, func(process.StepKey, []string) error { return nil })
	})))
	remote := must(Dial(func() (*wire.Link, error) { return link, nil }, "n1"))
	step := ledger.BookingRequest{Allocation: must(allocation.Described("nodes=1,cores=1")), Requests: []engine.Request{{}}, Key: 1<<62 + 1}
	first := must(remote.Book(t.Context(), step, nil))

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := remote.Book(ctx, step, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled wait gave %v", err)
	}
	step.Patience = new(time.Duration)
	if _, err := remote.Book(t.Context(), step, nil); !errors.Is(err, engine.ErrBusy) {
		t.Errorf("a full job gave %v", err)
	}

	signals := make(chan ledger.Signal, 2)
	sent := ledger.Signal{Number: syscall.SIGUSR1}
	if err := errors.Join(remote.Listen(first.StepID, func(s ledger.Signal) { signals <- s }), remote.Signal(first.StepID, sent)); err != nil {
		t.Fatal(err)
	}
	if got, steps := <-signals, must(remote.Steps()); got != sent || len(steps) != 1 {
		t.Error(got, steps)
	}

	remote.Close()
	if err := <-served; err != nil || len(must(ledger.Peek(dir)).Held) > 0 {
		t.Errorf("the link's end should end the booking: %v", err)
	}
}
