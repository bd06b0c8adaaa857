package file

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
)

// The job is the same at every size, since a placement costs more on more nodes.
const benchNodes, benchCores = 16, 128

func benchFile(b *testing.B, dir string) *Ledger {
	file, err := Open(dir, nil)
	must(b, err)
	return file
}

// reportCPU adds the CPU time from now on to the results, which a busy machine does not inflate.
func reportCPU(b *testing.B) (report func()) {
	used := func() int64 {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	before := used()
	return func() { b.ReportMetric(float64(used()-before)/1000/float64(b.N), "cpu-µs/op") }
}

func book(b *testing.B, file *Ledger, step protocol.BookingRequest) int {
	booking, err := file.Book(b.Context(), step, nil)
	must(b, err)
	return booking.StepID
}

// BenchmarkLoneStep is all that a launcher does with the ledger of an idle job.
func BenchmarkLoneStep(b *testing.B) {
	dir, step := b.TempDir(), application(cluster(1, 64, 0), 1)
	defer reportCPU(b)()
	for b.Loop() {
		file := benchFile(b, dir)
		must(b, errors.Join(file.Release(book(b, file, step), protocol.Outcome{}), file.Close()))
	}
}

// BenchmarkBesideRunningSteps books and releases a step. The others belong to one farm, or each to a launcher.
func BenchmarkBesideRunningSteps(b *testing.B) {
	for _, owners := range []string{"farm", "launchers"} {
		for _, others := range []int{100, 1000, 2000} {
			b.Run(fmt.Sprint(owners, "-", others), func(b *testing.B) {
				dir, step := b.TempDir(), application(cluster(benchNodes, benchCores, 0), 1)
				file := benchFile(b, dir)
				defer func() { must(b, file.Close()) }()
				for range others {
					other := file
					if owners == "launchers" {
						other = benchFile(b, dir)
						defer func() { must(b, other.Close()) }()
					}
					book(b, other, step)
				}
				defer reportCPU(b)()
				for b.Loop() {
					must(b, file.Release(book(b, file, step), protocol.Outcome{}))
				}
			})
		}
	}
}

// BenchmarkBehindWaiters queues a step, releases one, and lets the first waiter start. Unlike waiters differ in their memory.
func BenchmarkBehindWaiters(b *testing.B) {
	for _, kind := range []struct {
		name        string
		kinds, gpus int
	}{{"alike", 1, 0}, {"unlike", 1 << 20, 0}, {"unlike-for-a-gpu", 1 << 20, 1}} {
		for _, waiters := range []int{100, 1000} {
			b.Run(fmt.Sprint(kind.name, "-", waiters), func(b *testing.B) {
				job, file := cluster(1, 1+7*kind.gpus, kind.gpus), benchFile(b, b.TempDir())
				job.Nodes[0].MemoryMB = 1 << 30
				defer func() { must(b, file.Close()) }()
				var queue []*pendingBooking
				arrive := func(number int) {
					step := application(job, 1, gpus(kind.gpus), megabytes(int64(1+number%kind.kinds)))
					a := file.newBooking(ledger.Ticket{}, -1, step, nil)
					must(b, a.submit(b.Context()))
					queue = append(queue, a)
				}
				for number := range waiters + 1 {
					arrive(number)
				}
				report := reportCPU(b)
				for number := waiters + 1; b.Loop(); number++ {
					arrive(number)
					must(b, file.Release(queue[0].ID, protocol.Outcome{}))
					queue = queue[1:]
					must(b, queue[0].poll(b.Context()))
					queue[0].closeWakeup()
				}
				report()
				for _, a := range queue {
					a.closeWakeup()
				}
			})
		}
	}
}
