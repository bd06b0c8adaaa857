package farm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/farm/attempt"
	"glaunch/launcher/internal/farm/lease"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

// fakeNodes has a hook that sees each link to a worker first.
type fakeNodes struct {
	serve  func(*wire.Link)
	onLink func(node string, link *wire.Link) error
}

func (n *fakeNodes) CleanUp(process.StepKey, []string) error { return nil }

func (n *fakeNodes) Open(node string, service protocol.Service, request, reply any) (*wire.Link, error) {
	near, far := wire.Pipe()
	if n.onLink != nil {
		if err := n.onLink(node, near); err != nil {
			return nil, err
		}
	}
	go rpc.Handler(func(_ protocol.Service, link *wire.Link) { n.serve(link) }).Serve(far)
	return near, rpc.Open(near, node, service, request, reply)
}

// leasing gives the farm real workers, whose steps are the bed's fakes.
func (b *bed) leasing() *bed {
	b.Nodes = &fakeNodes{serve: func(link *wire.Link) {
		lease.Serve(link, func(step.Setting, engine.Allocation) attempt.Runner { return b }, func(process.StepKey) {})
	}}
	return b
}

// occupy is another step of the job, and returns once that has its cores.
func (b *bed) occupy(cores int) protocol.Booking {
	request := engine.Request{Tasks: engine.Count{Value: 1}, CPUsPerTask: engine.Count{Value: cores}}
	return must(b.ledger.Book(context.Background(), protocol.BookingRequest{Allocation: b.Allocation, Requests: []engine.Request{request}}, nil))
}

func (b *bed) expectLeases() {
	b.t.Helper()
	if held := must(b.ledger.Usage()).Held; b.ledger.leases == 0 || len(held) > 0 {
		b.t.Errorf("after %d leases, %v is still held", b.ledger.leases, held)
	}
}

func lasting(length time.Duration) program {
	return func(r fakeStep) step.Result {
		select {
		case <-r.Signals:
		case <-time.After(length):
		}
		return echo(r)
	}
}

func TestLeasedItemsRunOnceEachOnCoresOfTheirOwn(t *testing.T) {
	for _, c := range []struct {
		nodes, cores, items int
		length              time.Duration
	}{{3, 4, 2000, time.Millisecond}, {20, 64, 3000, time.Minute}} {
		synctest.Test(t, func(t *testing.T) {
			var taken, ids sync.Map
			log := fileWith(t, "")
			b := newBed(t, cluster(c.nodes, c.cores), "-n1 -c1 --each LIST --joblog="+log+" app", numbers(c.items), func(r fakeStep) step.Result {
				if r.slot != nil {
					core := r.node + ":" + r.slot.Plan.Nodes[0].CPUs.String()
					_, shared := taken.LoadOrStore(core, true)
					if _, again := ids.LoadOrStore(r.slot.StepID, true); shared || again {
						t.Errorf("%s or step %d is used twice", core, r.slot.StepID)
					}
					defer taken.Delete(core)
				}
				return lasting(c.length)(r)
			}).leasing()
			start, got := time.Now(), b.run()
			waves := time.Duration((c.items-1)/(c.nodes*c.cores) + 1)
			if took := time.Since(start); got.status != 0 || took > waves*c.length+2*100*time.Millisecond {
				t.Errorf("status %d after %v: %s", got.status, took, got.stderr)
			}
			want := slices.Sorted(strings.FieldsSeq(numbers(c.items)))
			if !slices.Equal(got.ran, want) || !slices.Equal(slices.Sorted(strings.FieldsSeq(got.stdout)), want) || strings.Count(contents(log), "\n") != c.items+2 {
				t.Errorf("%d items ran, and printed %d bytes", len(got.ran), len(got.stdout))
			}
			if b.expectLeases(); b.ledger.records < c.items*9/10 {
				t.Errorf("the history got %d records", b.ledger.records)
			}
		})
	}
}

func TestOtherStepsGetTheirTurnAndTheFarmItsCoresBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		b := newBed(t, cluster(9, 128), "-Q -n1 -c1 --each LIST app", numbers(4000), func(r fakeStep) step.Result {
			running.Add(1)
			defer running.Add(-1)
			return lasting(time.Duration(10+r.Item.Number%50) * time.Second)(r)
		}).leasing()
		go func() {
			time.Sleep(time.Second)
			asked, booking := time.Now(), b.occupy(2)
			if waited := time.Since(asked); waited > 12*time.Second {
				t.Errorf("a small step waited %v, though items ended after 10 s", waited)
			}
			_ = b.ledger.Release(booking.StepID, protocol.Outcome{})
			if time.Sleep(time.Second / 2); running.Load() < 9*128-2 {
				t.Errorf("only %d items run afterwards", running.Load())
			}
		}()
		b.run().expect(t, 0, "*", "")
		b.expectLeases()
	})
}

func TestAWideFarmQueuesBehindStepsThatHoldTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBed(t, cluster(33, 32), "-Q -n1 -c1 --each LIST app", numbers(1300), lasting(time.Second)).leasing()
		for range 33 {
			b.occupy(32)
		}
		go func() {
			if time.Sleep(time.Second); len(must(b.ledger.Wanted())) == 0 {
				t.Error("the farm is not in the queue")
			}
			for stepID := range 33 {
				_ = b.ledger.Release(stepID, protocol.Outcome{})
			}
		}()
		b.run().expect(t, 0, "*", "")
	})
}

func TestIdleSlotsGoBackWhileTheLastItemsRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b *bed
		b = newBed(t, cluster(2, 4), "-n1 -c1 --each LIST app", numbers(1000), func(r fakeStep) step.Result {
			if r.Item.Number == 900 {
				time.Sleep(time.Second)
				if held := must(b.ledger.Usage()).Held; r.slot == nil || len(held) != 1 || held[0].CPUs.Len() != 1 {
					t.Errorf("the farm holds %v for one item", held)
				}
			}
			return lasting(time.Millisecond)(r)
		}).leasing()
		b.run().expect(t, 0, "*", "1000 succeeded")
	})
}

func TestStoppedLeasesStartNothingMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := "--resume --joblog=" + fileWith(t, "")
		stop, finished := time.Now().Add(time.Second+time.Millisecond), sync.Map{}
		tasks := func(r fakeStep) step.Result {
			select {
			case <-r.Signals:
			case <-time.After(10 * time.Millisecond):
				finished.Store(r.Item.Number, true)
			}
			return exit(0)
		}
		b := each(t, 4, options, numbers(1000), func(r fakeStep) step.Result {
			if time.Now().After(stop) {
				t.Errorf("item %d started after the signal", r.Item.Number)
			}
			return tasks(r)
		}).leasing()
		b.signalAfter(time.Until(stop), toLauncher(unix.SIGTERM)).run().expect(t, 143, "*", "interrupted")
		b.expectLeases()
		each(t, 4, options, numbers(1000), tasks).run().expect(t, 0, "*", "done before")
		for number := range 1000 {
			if _, found := finished.Load(number + 1); !found {
				t.Errorf("item %d never finished", number+1)
			}
		}
	})
}

func TestHaltLeavesNoQueueRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := each(t, 2, "--halt=5", numbers(2000), func(r fakeStep) step.Result {
			time.Sleep(time.Millisecond)
			return exit(min(r.Item.Number/1000, 1))
		}).leasing().run()
		if got.expect(t, 1, "*", "stopped by --halt"); len(got.ran) > 999+5+2 {
			t.Errorf("%d items ran", len(got.ran))
		}
	})
}

func TestTheItemsOfALostWorkerRunElsewhere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBed(t, cluster(3, 4), "-n1 -c1 --each LIST app", numbers(3000), lasting(10*time.Millisecond)).leasing()
		dead := time.Now().Add(time.Second)
		b.Nodes.(*fakeNodes).onLink = func(node string, link *wire.Link) error {
			if node == "n2" && time.Now().After(dead) {
				return errors.New("no route")
			}
			if node == "n2" {
				time.AfterFunc(time.Until(dead), link.Close)
			}
			return nil
		}
		got := b.run()
		if got.expect(t, 0, "*", "3000 succeeded"); strings.Count(got.stderr, "n2 is lost") != 1 || strings.Count(got.stdout, "\n") != 3000 {
			t.Errorf("%d lines of output: %s", strings.Count(got.stdout, "\n"), got.stderr)
		}
		b.expectLeases()
	})
}

func TestLeasedOutputStaysWholeAndReachesItsFiles(t *testing.T) {
	const size = 3*(256<<10) + 1
	dir := t.TempDir()
	b := newBed(t, cluster(9, 128), "-Q -n1 -c1 --each LIST -e "+dir+"/{#}.%s app", numbers(1100), func(r fakeStep) step.Result {
		if r.Item.Number%100 == 0 {
			must(r.Stdout.Write(bytes.Repeat([]byte{byte('a' + r.Item.Number/100)}, size)))
			must(io.WriteString(r.Stderr, "one "))
			must(io.WriteString(r.Stderr, fmt.Sprint(r.slot.StepID)))
		}
		return exit(0)
	}).leasing()
	got := b.run()
	for item := 1; item <= 11; item++ {
		names := must(filepath.Glob(fmt.Sprintf("%s/%d00.*", dir, item)))
		if !strings.Contains(got.stdout, strings.Repeat(string(rune('a'+item)), size)) || len(names) != 1 || contents(names[0]) != "one "+filepath.Ext(names[0])[1:] {
			t.Errorf("item %d00 has the files %q: %s", item, names, got.stderr)
		}
	}
	if files := len(must(os.ReadDir(dir))); files != 1100 || len(got.stdout) != 11*size {
		t.Errorf("%d files and %d bytes", files, len(got.stdout))
	}
}

func TestTheUserCanChooseTheExecutor(t *testing.T) {
	for wish, want := range map[string]int{"always": 200, "never": 0} {
		var leased atomic.Int32
		b := each(t, 2, "", numbers(200), func(r fakeStep) step.Result {
			if r.slot != nil {
				leased.Add(1)
			}
			return exit(0)
		}).leasing()
		b.Setting.Caller.Env = []string{leaseVariable + "=" + wish}
		synctest.Test(t, func(t *testing.T) {
			b.ledger.changed, b.signals, b.Signals = make(chan struct{}), nil, nil
			b.run().expect(t, 0, "*", "200 succeeded")
		})
		if int(leased.Load()) != want {
			t.Errorf("%s: %d items were leased", wish, leased.Load())
		}
	}
}
