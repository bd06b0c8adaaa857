package queue

import (
	"testing"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

func TestSrunGetsNoGPUBesideOnesThatSlurmTakesForFree(t *testing.T) {
	handed := func(a *protocol.BookingRequest) { a.HandedOver, a.Key = true, process.NewStepKey().InSlurm() }
	f := newFixture(t, cluster(1, 8, 4))
	native := f.run(1, gpus(1))
	f.end(f.run(1, handed, func(a *protocol.BookingRequest) { a.Requests[0].GPUs.None = true }))
	first := f.queue(1, gpus(1), handed)
	later := f.queue(1, gpus(1))
	f.end(native)
	first.started()
	f.end(later.started())
	f.end(first, f.run(1, gpus(1), handed))
	f.expectIdle()
}
