package farm

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"glaunch/launcher/internal/ledger/file"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

// simulation is agents whose items are timers. They speak the real protocol, over links within this process.
type simulation struct {
	meanLength     time.Duration
	running, ended atomic.Int64
}

func (s *simulation) dial(string) (*wire.Link, error) {
	near, far := wire.Pipe()
	go s.work(far)
	return near, nil
}

func (s *simulation) work(link *wire.Link) {
	var given terms
	var mutex sync.Mutex
	var idle []int
	_ = link.Receive(&given) // the next one fails too
	for slot := range given.Plans {
		idle = append(idle, slot)
	}
	ended := make(chan ending)
	defer close(ended)
	go func() {
		for end := range ended {
			mutex.Lock()
			s.running.Add(-1)
			s.ended.Add(1)
			idle = append(idle, end.Slot)
			link.Send(&reports{Ended: []ending{end}})
			mutex.Unlock()
		}
	}()
	for got := (orders{}); link.Receive(&got) == nil; got = (orders{}) {
		mutex.Lock()
		for _, item := range got.Items {
			end := ending{Outcome: exit(0), Took: s.meanLength/2 + rand.N(s.meanLength)}
			if end.StepID = item.StepID; len(idle) == 0 {
				end.Reason = Unstarted
				link.Send(&reports{Ended: []ending{end}})
				continue
			}
			end.Slot, idle = idle[0], idle[1:]
			s.running.Add(1)
			time.AfterFunc(end.Took, func() { ended <- end })
		}
		if got.Yield && len(idle) > 0 {
			link.Send(&reports{Freed: idle})
			idle = nil
		}
		mutex.Unlock()
	}
}

// BenchmarkThousandNodes has the real ledger, job log and history. Its time and memory include the simulated agents'.
// The rate and the share of busy cores are taken over ten seconds, once the first wave of items has ended.
func BenchmarkThousandNodes(b *testing.B) {
	const nodes, cores, items = 1000, 128, 700_000
	const warmUp, span, samples = 10 * time.Second, 10 * time.Second, 100
	agents := &simulation{meanLength: 5 * time.Second}
	books := must(file.Open(b.TempDir(), func(process.StepKey, []string) error { return nil }))
	farm := newBed(b, cluster(nodes, cores), "-Q -n1 -c1 --each LIST --joblog="+fileWith(b, "")+" app", numbers(items), succeed)
	farm.Leasing = &Leasing{Ledger: books, Lessor: books, Dial: agents.dial}
	farm.SignalLag = 100 * time.Millisecond
	var measuring sync.WaitGroup
	measuring.Go(func() {
		time.Sleep(warmUp)
		start, before, busy := time.Now(), agents.ended.Load(), int64(0)
		for range samples {
			time.Sleep(span / samples)
			busy += agents.running.Load()
		}
		b.ReportMetric(float64(agents.ended.Load()-before)/time.Since(start).Seconds(), "items/s")
		b.ReportMetric(100*float64(busy)/(samples*nodes*cores), "%busy")
	})
	if got := farm.run(); got.status != 0 || agents.ended.Load() != items {
		b.Fatalf("%d items ran in leases: %s", agents.ended.Load(), got.stderr)
	}
	measuring.Wait()
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	b.ReportMetric(float64(used.Maxrss)/1024, "MB")
	b.ReportMetric(float64(used.Utime.Nano()+used.Stime.Nano())/1000/items, "CPU-us/item")
}
