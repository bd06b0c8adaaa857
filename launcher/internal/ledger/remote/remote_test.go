package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/allocation"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/file"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func sweepNothing(process.StepKey, []string) error { return nil }

// TestServerProcess is no test: it is the server or the relay that the others kill.
func TestServerProcess(t *testing.T) {
	dir, upstream := os.Getenv("REMOTE_TEST_DIR"), os.Getenv("REMOTE_TEST_UPSTREAM")
	if dir == "" {
		return // it runs only as another test's child
	}
	wire.Credential{}.Serve(must(net.FileListener(os.NewFile(3, "listener"))), func(link *wire.Link) {
		if upstream != "" {
			Relay(link, must(wire.Credential{}.Dial(t.Context(), upstream, "", wire.Session{})))
		} else if err := Serve(link, dir, sweepNothing); err != nil {
			t.Log(err)
		}
	})
}

// port is an address at which one process after another serves. Between two of them, calls wait unanswered.
type port struct {
	t             *testing.T
	dir, upstream string
	address       string
	listener      *os.File
	server        *exec.Cmd
}

func openPort(t *testing.T, dir, upstream string) *port {
	p := &port{t: t, dir: dir, upstream: upstream, address: fmt.Sprintf("@glaunch-remote-test-%d-%s-%d", os.Getpid(), t.Name(), len(upstream))}
	listener := must(net.Listen("unix", p.address))
	p.listener = must(listener.(*net.UnixListener).File())
	t.Cleanup(func() { p.kill(); check(errors.Join(listener.Close(), p.listener.Close())) })
	p.start()
	return p
}

func (p *port) start() {
	p.server = exec.Command(os.Args[0], "-test.run=^TestServerProcess$")
	p.server.Env = append(os.Environ(), "REMOTE_TEST_DIR="+p.dir, "REMOTE_TEST_UPSTREAM="+p.upstream)
	p.server.ExtraFiles, p.server.SysProcAttr = []*os.File{p.listener}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(p.server.Start())
}

func (p *port) kill() {
	_ = p.server.Process.Kill()
	_ = p.server.Wait()
}

func (p *port) dial() *Client {
	client := must(Dial(func() (*wire.Link, error) {
		return wire.Credential{}.Dial(context.Background(), p.address, "", wire.Session{})
	}, "n1"))
	p.t.Cleanup(client.Close)
	return client
}

// eachWay runs a test with clients that reach the server itself, and through a relay. near is what they connect to.
func eachWay(t *testing.T, test func(t *testing.T, near *port, opened *file.Ledger)) {
	for _, relayed := range []bool{false, true} {
		t.Run("relayed="+strconv.FormatBool(relayed), func(t *testing.T) {
			dir := t.TempDir()
			opened := must(file.Open(dir, sweepNothing))
			t.Cleanup(func() { check(opened.Close()) })
			near := openPort(t, dir, "")
			if relayed {
				near = openPort(t, dir, near.address)
			}
			test(t, near, opened)
		})
	}
}

func wholeJob() protocol.BookingRequest {
	return protocol.BookingRequest{Allocation: must(allocation.Described("nodes=1,cores=1")), Requests: []engine.Request{{}}}
}

func awaitStates(t *testing.T, opened *file.Ledger, want ...ledger.State) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(time.Millisecond) {
		steps := must(opened.Steps())
		if slices.EqualFunc(steps, want, func(step ledger.Step, state ledger.State) bool { return step.State == state }) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the steps are %+v, want %v", steps, want)
		}
	}
}

type result struct {
	id  int
	err error
}

func queue(ctx context.Context, books ledger.Ledger) <-chan result {
	done := make(chan result, 1)
	go func() {
		booking, err := books.Book(ctx, wholeJob(), nil)
		done <- result{booking.StepID, err}
	}()
	return done
}

func TestErrorsKeepTheirKinds(t *testing.T) {
	eachWay(t, func(t *testing.T, near *port, opened *file.Ledger) {
		client, step := near.dial(), wholeJob()
		first := must(client.Book(t.Context(), step, nil))
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := client.Book(ctx, step, nil); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled wait gave %v", err)
		}
		step.Patience = new(time.Duration)
		if _, err := client.Book(t.Context(), step, nil); !errors.Is(err, engine.ErrBusy) {
			t.Errorf("a full job gave %v", err)
		}
		check(opened.SetHealth(protocol.Health{Generation: 1, Down: []string{"n1"}}))
		if _, err := client.Rebook(t.Context(), first.StepID, step, nil); !errors.Is(err, protocol.ErrNodesDown) {
			t.Errorf("a job without nodes gave %v", err)
		}
		awaitStates(t, opened)
	})
}

func TestAClientThatDiesIsReapedAtOnce(t *testing.T) {
	eachWay(t, func(t *testing.T, near *port, opened *file.Ledger) {
		client := near.dial()
		must(client.Book(t.Context(), wholeJob(), nil))
		queue(t.Context(), client)
		awaitStates(t, opened, ledger.Running, ledger.Waiting)
		next := queue(t.Context(), opened)
		awaitStates(t, opened, ledger.Running, ledger.Waiting, ledger.Waiting)
		client.Close()
		awaitStates(t, opened, ledger.Running)
		if got := <-next; got != (result{id: 2}) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestStepsOutliveTheirServer(t *testing.T) {
	eachWay(t, func(t *testing.T, near *port, opened *file.Ledger) {
		client, heard, states := near.dial(), make(chan syscall.Signal, 9), []ledger.State{ledger.Running}
		holder := must(client.Book(t.Context(), wholeJob(), nil)).StepID
		check(client.Listen(holder, func(signal protocol.Signal) { heard <- signal.Number }))
		var waiters []<-chan result
		for _, books := range []ledger.Ledger{client, near.dial(), opened, client} {
			waiters, states = append(waiters, queue(t.Context(), books)), append(states, ledger.Waiting)
			awaitStates(t, opened, states...)
		}
		check(client.Signal(holder, protocol.Signal{Number: syscall.SIGUSR1}))
		before := <-heard

		near.kill()
		check(errors.Join(os.RemoveAll(near.dir), opened.Reap()))
		awaitStates(t, opened, states...)
		check(errors.Join(opened.Signal(holder, protocol.Signal{Number: syscall.SIGUSR2}), opened.Signal(2, protocol.UserCancel(syscall.SIGTERM))))
		near.start()

		if after := <-heard; before != syscall.SIGUSR1 || after != syscall.SIGUSR2 {
			t.Errorf("heard %v and %v", before, after)
		}
		if got := <-waiters[1]; !errors.Is(got.err, protocol.ErrCancelled) {
			t.Errorf("the step that was cancelled meanwhile got %+v", got)
		}
		check(client.Release(holder, protocol.Outcome{}))
		for _, next := range []struct {
			books ledger.Ledger
			id    int
		}{{client, 1}, {opened, 3}, {client, 4}} {
			if got := <-waiters[next.id-1]; got != (result{id: next.id}) {
				t.Fatalf("step %d got %+v", next.id, got)
			}
			check(next.books.Release(next.id, protocol.Outcome{}))
		}
		awaitStates(t, opened)
	})
}

// The server is killed again and again, at whatever point the calls have reached.
func TestEachStepRunsOnceAndAloneWhileServersDie(t *testing.T) {
	eachWay(t, func(t *testing.T, near *port, opened *file.Ledger) {
		var inUse sync.Mutex
		var clients sync.WaitGroup
		ended := make(chan int)
		for range 4 {
			client := near.dial()
			clients.Go(func() {
				for range 40 {
					id := must(client.Book(t.Context(), wholeJob(), nil)).StepID
					id = must(client.Rebook(t.Context(), id, wholeJob(), nil)).StepID
					if !inUse.TryLock() {
						panic("booked twice")
					}
					must(client.Usage())
					inUse.Unlock()
					check(client.Release(id, protocol.Outcome{}))
					ended <- id
				}
			})
		}
		var ids []int
		for len(ids) < 4*40 {
			if ids = append(ids, <-ended); len(ids)%40 == 20 {
				near.kill()
				near.start()
			}
		}
		clients.Wait()
		if slices.Sort(ids); ids[len(ids)-1] != len(ids)-1 || len(slices.Compact(ids)) != len(ids) {
			t.Errorf("the steps were %v", ids)
		}
		awaitStates(t, opened)
	})
}

func TestAStepThatWasReapedDuringABreakIsKilled(t *testing.T) {
	dir, heard := t.TempDir(), make(chan protocol.Signal, 1)
	near := openPort(t, dir, "")
	client := near.dial()
	check(client.Listen(must(client.Book(t.Context(), wholeJob(), nil)).StepID, func(signal protocol.Signal) { heard <- signal }))
	near.kill()

	opened := must(file.Open(dir, sweepNothing))
	client.mutex.Lock()
	ticket := ledger.Ticket{Client: client.ticket.Client}
	client.mutex.Unlock()
	check(opened.Adopt(ticket, 0))
	must(opened.Leave(0)) // as if the grace had run out
	check(errors.Join(opened.Reap(), opened.Close()))
	near.start()
	if signal := <-heard; signal.Number != syscall.SIGKILL {
		t.Errorf("heard %v", signal)
	}
}
