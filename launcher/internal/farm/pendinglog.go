package farm

// This file logs an attempt only once the job's signal cannot have been what ended it.
//
// Where Slurm signals every process, it begins with the children. A task can then
// exit, even with 0, and be reported before its agent has had the signal.

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/protocol"
)

// pendingLog holds the runs that ended within the last signalLag.
type pendingLog struct {
	held    []*run
	stopped time.Time // when the job's signal stopped the farm
	warned  time.Time // when the job last had a signal that items may take for a warning
	warning syscall.Signal
}

func (p *pendingLog) note(signal protocol.Signal) {
	if signal.IsJobs() && signal.Warns() {
		p.warned, p.warning = time.Now(), signal.Number
	}
}

func (s *scheduler) holdRow(r *run) {
	if s.signalLag > 0 {
		r.Output, r.Release = nil, nil
		s.pendingLog.held = append(s.pendingLog.held, r)
	}
}

// logUpTo logs the runs that had ended by then.
func (s *scheduler) logUpTo(endedBy time.Time) {
	p := &s.pendingLog
	var rows []items.Row
	for len(p.held) > 0 && !p.held[0].endedAt.After(endedBy) {
		r := p.held[0]
		if !p.stopped.IsZero() && p.stopped.Sub(r.endedAt) < s.signalLag || p.warned.Sub(r.endedAt).Abs() < s.signalLag && r.Start.Before(p.warned) && r.result == succeeded {
			s.retract(r)
		}
		rows, p.held = append(rows, r.row()), p.held[1:]
	}
	p.held = slices.Clone(p.held)
	s.writer.record(rows)
}

func (s *scheduler) retract(r *run) {
	switch {
	case r.result == succeeded:
		s.tally.succeeded--
		s.tally.interrupted++
	case r.result == failed && r.status != 0:
		s.tally.takeBack(r.Number, r.status)
		s.tally.interrupted++
		r.status = 0
	}
	r.Ending, r.Status = cutShort, cmp.Or(r.Status, 128+int(cmp.Or(s.interruption(), s.pendingLog.warning)))
}

// lastWait is how long the farm's end waits for a late signal: no longer than the last items took, so a quick farm stays quick.
func (s *scheduler) lastWait() (wait time.Duration) {
	for _, r := range s.pendingLog.held {
		wait = max(wait, min(r.Took, s.signalLag-time.Since(r.endedAt)))
	}
	return wait
}
