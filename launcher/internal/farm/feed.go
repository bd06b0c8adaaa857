package farm

// This file brings the items to the scheduler, and tells the study what has become of them.

import (
	"cmp"
	"iter"
	"slices"
	"sync"
	"time"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/farm/share"
	"glaunch/launcher/internal/farm/study"
	"glaunch/launcher/internal/protocol"
)

const (
	// mixedCapacity is how many times the job's size a farm of unlike items claims, so that small ones are at hand for the gaps.
	mixedCapacity = 2
	// longestHeld is how long a claimed item may wait for its start while other farms could run it.
	longestHeld = 3 * time.Second
)

func (f *farm) feed(s *source, entries iter.Seq2[items.Item, error]) {
	defer close(s.tasks)
	watchClock := sync.OnceFunc(f.watchClock)
	var itemErr error
	work := study.Work{Items: entries, Total: s.total, Capacity: 1, Weigh: f.catalog.weigh}
	if f.mixed {
		work.Capacity = mixedCapacity
	}
	work.Take = func(item items.Item, verdict study.Verdict, status int) bool {
		t := &task{Item: item, verdict: verdict, status: status}
		if verdict == study.Run {
			t.variant, itemErr = f.catalog.of(item)
			if itemErr != nil {
				return false
			}
			if t.request.TimeLimit > 0 {
				watchClock()
			}
		}
		select {
		case s.tasks <- t:
			return true
		case <-f.starting.Done():
			return false
		}
	}
	distribute := study.RunAll
	if f.log != nil {
		distribute = f.log.Distribute
	}
	s.err = distribute(f.starting, work)
	s.err = cmp.Or(s.err, itemErr)
}

// watchStudy does what the other farms of a study need of this one.
func (f *farm) watchStudy(stopping <-chan struct{}) {
	for tick := time.Tick(longestHeld); ; {
		select {
		case <-stopping:
			return
		case <-f.log.Expelled():
			f.events.Post(f.scheduler.onExpelled)
			return
		case <-tick:
			if f.log.IsShared() {
				f.events.Post(f.scheduler.handBackStale)
			}
		}
	}
}

func (s *scheduler) onExpelled() {
	s.onFault(share.ErrExpelled)
	s.signalItems(protocol.Killing())
}

// handBackStale frees what was claimed at the pace of quick items, if slow ones have followed.
func (s *scheduler) handBackStale() {
	var stale []*task
	for _, waiting := range s.backlog.shapes {
		for _, t := range waiting.waiting {
			if t.stale && t.tries == 0 && !s.listEnded {
				stale = append(stale, t)
			}
			t.stale = true
		}
	}
	for _, t := range stale {
		at, _ := slices.BinarySearchFunc(t.shape.waiting, t.Number, byNumber)
		s.handBack(s.backlog.take(t.shape, at), longestHeld)
	}
}

func (s *scheduler) handBack(t *task, waited time.Duration) {
	s.tally.read--
	s.study.HandBack(t.Item, waited)
}

// revive runs an item again that had failed for good. Its claim is gone, so it has to be claimed anew.
func (s *scheduler) revive(t *task) {
	if s.study != nil && s.study.IsShareable() && !s.listEnded {
		s.handBack(t, 0)
	} else {
		s.backlog.add(t)
	}
}

// dismiss is for an item that will not run here again. If it has not run, it took no time.
func (s *scheduler) dismiss(t *task, took time.Duration) {
	if s.study != nil {
		s.study.Vacate(t.Item, took)
	}
}
