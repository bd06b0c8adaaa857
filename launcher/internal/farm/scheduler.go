package farm

// The scheduler is the state of a running farm. One goroutine calls its methods, an event at a time, and none of them blocks:
// the executors and the writer work in the background, and answer with events.

import (
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/farm/attempt"
	"glaunch/launcher/internal/farm/lease"
	"glaunch/launcher/internal/farm/study"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/text"
)

type scheduler struct {
	options    options.Farm
	allocation engine.Allocation
	console    *text.Console
	signalLag  time.Duration
	local      bool // this process forks the tasks
	mixed      bool // the items differ in their resources

	steps  *stepExecutor
	writer *writer
	study  *study.Study // nil without --joblog
	pool   *lease.Pool  // nil until the farm leases
	// newPool is nil if the farm cannot lease.
	newPool      func(*variant) *lease.Pool
	leasesAtOnce bool
	cancelStarts func()

	stops
	tally      tally
	backlog    backlog
	health     health
	pace       pace
	pendingLog pendingLog

	due      bool // a dispatch is
	lastID   int
	runs     map[int]*run  // until they are settled
	ordinary map[*run]bool // those of them that are no lease's
	unbooked int           // of the ordinary ones
	running  int           // runs whose step has not ended
	// used and budget are shares of the launcher's descriptors and processes. used is the ordinary steps'.
	used, budget float64

	toldNarrow, toldWaiting bool
	jobEnd                  time.Time
	listEnded               bool
	listErr                 error
	newItems                int // that the list has gained during the run
}

// run is an attempt as the scheduler follows it.
type run struct {
	*task
	attempt.Ended
	try     int
	result  result
	endedAt time.Time // as far as the farm knows

	on       []*node          // once it is booked
	holdings []engine.Holding // in a mixed farm: its resources, or until it is booked those that it is likely to get
}

func (s *scheduler) newRun(t *task) (*run, *attempt.Attempt) {
	s.lastID++
	s.running++
	r := &run{task: t, try: t.tries + 1}
	s.runs[s.lastID] = r
	return r, &attempt.Attempt{ID: s.lastID, Item: t.Item, Try: r.try, Request: &t.request}
}

func (r *run) enter(n *node) {
	n.running++
	r.on = append(r.on, n)
}

func (r *run) leaveNodes() (left []*node) {
	for _, n := range r.on {
		n.running--
	}
	left, r.on = r.on, nil
	return left
}

// wantsItems is false while the backlog is full.
func (s *scheduler) wantsItems() bool {
	return !s.listEnded && !s.stopped() && s.backlog.bytes < readAhead
}

func (s *scheduler) onItem(t *task) {
	s.tally.read, s.due = s.tally.read+1, true
	switch t.verdict {
	case study.Run:
		s.backlog.add(t)
	case study.DoneBefore:
		s.tally.skipped++
	case study.DoneElsewhere:
		s.tally.skipped++
		s.tally.elsewhere++
	case study.FailedElsewhere:
		s.tally.fail(failure{t.Item, t.status, failedElsewhere})
	}
}

func (s *scheduler) onListEnd(err error) {
	s.listEnded, s.listErr, s.due = true, err, true
	if err == nil && !s.stopped() {
		s.tally.total = s.tally.read
	}
}

// onWaiting speaks once, and not at all while the farm itself is what an item waits for.
func (s *scheduler) onWaiting(reason string) {
	if s.running == s.unbooked && !s.toldWaiting {
		s.toldWaiting = true
		s.console.Notice(reason)
	}
}

// onBooked comes again for a step whose node fails before its tasks start.
func (s *scheduler) onBooked(id int, plan engine.Plan) {
	r := s.runs[id]
	if r.on == nil {
		s.unbooked--
	}
	r.leaveNodes()
	for _, placed := range plan.Nodes {
		r.enter(s.health.node(placed.Node))
	}
	if s.mixed && !r.shape.overlaps {
		r.holdings = engine.AddHoldings(nil, plan)
	}
}

func (s *scheduler) finished() bool {
	return len(s.runs) == 0 && (s.stopped() || s.listEnded && s.backlog.items == 0)
}

// pending counts the items that have yet to start, as far as they are known.
func (s *scheduler) pending() int {
	if s.stopped() {
		return 0
	}
	return s.backlog.items + max(s.tally.total-s.tally.read, 0)
}
