// Logging an attempt only once the job's signal cannot have been what ended it.
//
// Where Slurm signals every process, it begins with the children. A task can then
// exit, even with 0, and be reported before its agent has had the signal.

package farm

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// probation holds the attempts that ended within the last SignalLag.
type probation struct {
	writing sync.Mutex // keeps the rows in order

	// The rest is under the farm's lock.
	held    []*attempt
	timer   *time.Timer
	stopped time.Time // when the job's signal stopped the farm
}

func (f *farm) putOnProbation(a *attempt) {
	p := &f.probation
	if p.held = append(p.held, a); len(p.held) == 1 {
		p.timer = time.AfterFunc(f.SignalLag, func() { f.confirm(time.Now().Add(-f.SignalLag)) })
	}
}

// confirm logs the attempts that had ended by then.
func (f *farm) confirm(endedBy time.Time) {
	p := &f.probation
	p.writing.Lock()
	defer p.writing.Unlock()
	f.mutex.Lock()
	count := slices.IndexFunc(p.held, func(a *attempt) bool { return a.ended.After(endedBy) })
	if count < 0 {
		count = len(p.held)
	} else {
		p.timer.Reset(f.SignalLag / 2)
	}
	confirmed := p.held[:count]
	p.held = slices.Clone(p.held[count:])
	for _, a := range confirmed {
		if !p.stopped.IsZero() && p.stopped.Sub(a.ended) < f.SignalLag {
			f.retract(a)
		}
	}
	f.mutex.Unlock()
	f.record(confirmed)
}

func (f *farm) retract(a *attempt) {
	switch {
	case a.fate == succeeded:
		f.tally.succeeded--
		f.tally.interrupted++
	case a.fate == failed && a.status != 0:
		f.tally.forgive(a.Number, a.status)
		f.tally.interrupted++
		a.status = 0
	}
	a.Reason, a.Status = Interrupted, cmp.Or(a.Status, 128+int(f.interruption()))
}

// endProbation waits for a late signal, but no longer than the last items took, so a quick farm stays quick.
func (f *farm) endProbation() {
	time.Sleep(locked(f, func() (wait time.Duration) {
		for _, a := range f.probation.held {
			wait = max(wait, min(a.took, f.SignalLag-time.Since(a.ended)))
		}
		return wait
	}))
	f.confirm(time.Now())
}
