package lease_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"glaunch/launcher/internal/cluster/allocation"
	"glaunch/launcher/internal/farm"
	"glaunch/launcher/internal/farm/lease"
	"glaunch/launcher/internal/ledger/file"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// BenchmarkThousandNodes has the real ledger, job log and history. Its time and memory include the simulated agents'.
// The rate and the share of busy cores are taken over ten seconds, once the first wave of items has ended.
func BenchmarkThousandNodes(b *testing.B) {
	const nodes, cores, items = 1000, 128, 700_000
	const warmUp, span, samples = 10 * time.Second, 10 * time.Second, 100
	agents, dir := &lease.Timers{MeanLength: 5 * time.Second}, b.TempDir()
	var list []byte
	for number := range items {
		list = fmt.Appendf(list, "item%d\n", number+1)
	}
	must(0, os.WriteFile(dir+"/list", list, 0o600))
	config := farm.Config{
		Invocation: must(options.Parse(strings.Fields("-Q -n1 -c1 --each "+dir+"/list --joblog="+dir+"/log app"), func(string) (string, bool) { return "", false })),
		Allocation: must(allocation.Described(fmt.Sprintf("nodes=%d,cores=%d", nodes, cores))),
		Ledger:     must(file.Open(b.TempDir(), func(process.StepKey, []string) error { return nil })),
		Nodes:      agents, SignalLag: 100 * time.Millisecond, Stdout: os.Stdout, Stderr: os.Stderr, Console: text.NewConsole("glaunch", os.Stderr),
	}
	config.Console.Quiet = true
	var measuring sync.WaitGroup
	measuring.Go(func() {
		time.Sleep(warmUp)
		start, before, busy := time.Now(), agents.Ended.Load(), int64(0)
		for range samples {
			time.Sleep(span / samples)
			busy += agents.Running.Load()
		}
		b.ReportMetric(float64(agents.Ended.Load()-before)/time.Since(start).Seconds(), "items/s")
		b.ReportMetric(100*float64(busy)/(samples*nodes*cores), "%busy")
	})
	if status, err := farm.Run(config); status != 0 || err != nil || agents.Ended.Load() != items {
		b.Fatalf("%d items ran in leases: status %d, %v", agents.Ended.Load(), status, err)
	}
	measuring.Wait()
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	b.ReportMetric(float64(used.Maxrss)/1024, "MB")
	b.ReportMetric(float64(used.Utime.Nano()+used.Stime.Nano())/1000/items, "CPU-us/item")
}
