// Package farm runs one step for each line of a list (--each) or row of a table (--table).
package farm

// This file is the event loop, and the work before and after it that can block.

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/farm/attempt"
	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/farm/lease"
	"glaunch/launcher/internal/farm/study"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/mailbox"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

const (
	// lastWords is how long a farm that was told to end waits for a reader, once its steps have ended.
	lastWords   = 2 * time.Second
	clockPause  = time.Minute // between two questions for the job's end, which can be moved
	firstNotice = 20 * time.Millisecond
)

// Config is everything that a farm needs from the launcher.
type Config struct {
	Invocation            *options.Invocation
	Allocation            engine.Allocation
	Stdin, Stdout, Stderr *os.File
	Console               *text.Console
	Setting               step.Setting
	Plugins               []step.Plugin          // which check each item's options
	Signals               <-chan protocol.Signal // the launcher's and the job's
	SignalLag             time.Duration          // how much sooner than the farm a task can get the job's signal
	Supervisor            *process.Supervisor
	Runner                attempt.Runner
	Ledger                lease.Ledger
	Nodes                 lease.Nodes      // nil runs every item as an ordinary step
	Local                 bool             // the tasks are forked from this process
	Processes             int              // that it may still start, if Local
	JobEnd                func() time.Time // zero if unknown
}

type farm struct {
	Config
	options options.Farm
	filler  *attempt.Filler
	guard   items.Guard
	catalog *catalog
	screen  *screen
	log     *study.Study // nil without --joblog
	outputs *outputFiles
	total   int  // of the items, or unknownTotal
	mixed   bool // the items differ in their resources

	scheduler *scheduler // only for the functions that are posted to events
	events    *mailbox.Mailbox
	source    *source         // the loop's too
	starting  context.Context // ends when no more items may start
	finished  chan struct{}   // closed when no item runs or will
	closed    chan struct{}   // closed when the loop has ended
}

func newFarm(config Config) *farm {
	f := &farm{Config: config, options: config.Invocation.Step.Farm, filler: attempt.NewFiller(config.Invocation), total: unknownTotal}
	f.catalog = &catalog{
		template: config.Invocation.Template, marks: &f.filler.Marks, allocation: config.Allocation, limits: readLimits(&config),
		check: func(request *step.Request) error {
			return step.Check(config.Plugins, request, config.Setting.Caller.Lookup)
		},
		variants: map[string]*variant{}, shapes: map[string]*shape{},
	}
	for index := range config.Invocation.Components {
		f.guard = append(f.guard, f.filler.Guard(config.Invocation.Components[index].Command)...)
	}
	f.screen = newScreen(config.Stdout, config.Stderr)
	f.Console = config.Console.To(f.screen)
	return f
}

// Run works through the items and returns the exit status. Its error is one that kept the farm from starting.
func Run(config Config) (status int, err error) {
	f := newFarm(config)
	f.events, f.finished, f.closed = mailbox.New(), make(chan struct{}), make(chan struct{})
	defer close(f.closed)
	s := &scheduler{
		options: f.options, allocation: f.Allocation, console: f.Console, signalLag: f.SignalLag, local: f.Local, budget: 1,
		steps:  &stepExecutor{farm: f, goroutines: make(attempt.Goroutines), booked: map[int]chan protocol.Signal{}},
		writer: &writer{f, mailbox.New(), mailbox.New()},
		tally:  tally{counts: counts{total: unknownTotal}}, health: health{nodes: map[string]*node{}}, runs: map[int]*run{}, ordinary: map[*run]bool{},
	}
	f.scheduler = s
	f.starting, s.cancelStarts = context.WithCancel(context.Background())
	defer s.cancelStarts()
	defer close(s.steps.goroutines)
	switch wish := f.Setting.Caller.Getenv(leaseVariable); {
	case wish != "" && wish != "always" && wish != "never":
		return 0, fmt.Errorf("%s is %.40q; set it to always or never, or unset it", leaseVariable, wish)
	case wish != "never" && f.Nodes != nil && !f.options.AsJob:
		s.newPool, s.leasesAtOnce = f.newPool, wish == "always"
	}
	go s.writer.printing.Serve(f.closed)
	go s.writer.logging.Serve(f.closed)
	done := make(chan error, 1)
	go func() { done <- f.run() }()
	err = f.loop(done)
	return s.status(), err
}

// loop blocks on nothing but its events, so no file or reader can keep a signal from ending the farm.
func (f *farm) loop(done <-chan error) error {
	s := f.scheduler
	var patience, logDue <-chan time.Time
	for wasIdle, wasFinished := false, false; ; {
		var tasks <-chan *task
		if f.source != nil && s.wantsItems() {
			tasks = f.source.tasks
		}
		select {
		case <-f.events.Ready:
			f.events.Run()
		case t, more := <-tasks:
			f.takeItems(t, more)
		case signal := <-f.Signals:
			s.onSignal(signal)
			s.pendingLog.note(signal)
		case <-logDue:
			logDue = nil
			s.logUpTo(time.Now().Add(-f.SignalLag))
		case <-patience:
			if wasIdle && s.running == 0 {
				return nil
			}
			wasIdle = s.running == 0
		case err := <-done:
			return err
		}
		s.dispatch()
		if s.ending && patience == nil {
			patience = time.Tick(lastWords / 2)
		}
		if len(s.pendingLog.held) > 0 && logDue == nil {
			logDue = time.After(f.SignalLag / 2)
		}
		if s.finished() && !wasFinished {
			wasFinished = true
			close(f.finished)
		}
	}
}

// takeItems takes all that are ready, so that one dispatch serves many.
func (f *farm) takeItems(t *task, more bool) {
	for ready := len(f.source.tasks); more; ready-- {
		f.scheduler.onItem(t)
		if ready == 0 {
			return
		}
		t, more = <-f.source.tasks
	}
	f.scheduler.onListEnd(f.source.err)
}

// ask runs a function in the loop, and waits for its answer. That is zero once the loop has ended.
func ask[T any](f *farm, question func(*scheduler) T) (none T) {
	answer := make(chan T, 1)
	f.events.Post(func() { answer <- question(f.scheduler) })
	select {
	case got := <-answer:
		return got
	case <-f.closed:
		return none
	}
}

// tell is ask without an answer.
func (f *farm) tell(news func(*scheduler)) {
	ask(f, func(s *scheduler) any { news(s); return nil })
}

// fail stops the farm, unless err is nil.
func (f *farm) fail(err error) {
	if err != nil {
		f.events.Post(func() { f.scheduler.onFault(err) })
	}
}

func (f *farm) run() error {
	accepted, err := f.accept()
	if err != nil || accepted == nil {
		return err
	}
	defer accepted.list.Close()
	f.outputs = accepted.outputs
	f.tell(func(s *scheduler) { f.source, s.study, s.tally.total, s.mixed = accepted, f.log, f.total, f.mixed })
	f.follow()
	time.Sleep(ask(f, (*scheduler).lastWait))
	f.tell(func(s *scheduler) { s.logUpTo(time.Now()) })
	f.scheduler.writer.flush()
	if f.log != nil {
		f.fail(f.log.Close())
	}
	f.checkForChanges(accepted.list)
	f.tell((*scheduler).summarize)
	f.Console.Flush(text.MessageLimit)
	return nil
}

// follow shows the farm's progress until no item runs any more, and then returns its leases.
func (f *farm) follow() {
	if !f.Console.Quiet {
		defer inBackground(f.showProgress)()
	}
	defer inBackground(f.announcePending)()
	if f.log != nil {
		defer inBackground(f.watchStudy)()
	}
	select {
	case <-f.finished:
	case <-f.closed:
	}
	if pool := ask(f, func(s *scheduler) *lease.Pool { return s.pool }); pool != nil {
		pool.Close()
	}
}

func (f *farm) newPool(usual *variant) *lease.Pool {
	s, alike := f.scheduler, usual.shape
	config := lease.Config{
		Ledger: f.Ledger, Nodes: f.Nodes, Allocation: f.Allocation, Setting: f.Setting, Console: f.Console, Filler: f.filler,
		Request: &usual.request, Resources: alike.requests, Tasks: alike.tasks,
		Cost:       lease.Cost{Block: f.catalog.limits.shareOfLink(), Limit: alike.limit},
		OnEnded:    func(ended []attempt.Ended) { f.events.Post(func() { s.onEnded(ended) }) },
		OnRoom:     func() { f.events.Post(func() { s.due = true }) },
		OnRound:    func(shutOut bool) { f.events.Post(func() { s.onRound(shutOut) }) },
		OnNarrowed: func(width int, cause string) { f.events.Post(func() { s.onNarrowed(width, cause) }) },
		OnFault:    f.fail,
	}
	if f.Local {
		config.Cost = lease.Cost{Slot: alike.share, MostSlots: mostSteps, Limit: alike.limit}
	}
	return lease.NewPool(config)
}

// announcePending keeps glaunchctl steps up to date. A farm that is over at once never shows.
func (f *farm) announcePending(stopping <-chan struct{}) {
	told := ledger.Farm{Name: f.Invocation.Step.Name, Command: f.Invocation.Components[0].Command}
	for wait, more := firstNotice, true; more; wait = min(2*wait, time.Second) {
		pending := 0
		more = pause(wait, stopping)
		if more {
			pending = ask(f, (*scheduler).pending)
		}
		if pending != told.Items {
			told.Items = pending
			_ = f.Ledger.Announce(told) // only glaunchctl steps depends on it
		}
	}
}

// inBackground runs work until stop is called, which waits for it.
func inBackground(work func(stopping <-chan struct{})) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		work(stopping)
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

// watchClock learns when the job ends before it returns, and again from time to time.
func (f *farm) watchClock() {
	learn := func() {
		end := f.JobEnd()
		f.tell(func(s *scheduler) { s.jobEnd = cmp.Or(end, s.jobEnd) })
	}
	learn()
	go func() {
		for pause(clockPause, f.starting.Done()) {
			learn()
		}
	}()
}

// checkForChanges keeps a list that was still being written, or was edited, from passing for done.
func (f *farm) checkForChanges(l *items.List) {
	if !l.Changed() {
		return
	}
	count, err := l.CountNew()
	if count == 0 {
		f.Console.Warning(l.Name() + " has changed; the farm ran it as it was at the start")
	}
	f.tell(func(s *scheduler) { s.newItems, s.listErr = count, cmp.Or(s.listErr, err) })
}
