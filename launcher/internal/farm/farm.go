// Package farm runs one step for each line of a list (--each) or row of a table (--table).
package farm

import (
	"cmp"
	"context"
	"os"
	"sync"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/step"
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
	Signals               <-chan Signal
	SignalLag             time.Duration // how much sooner than the farm a task can get the job's signal
	Launch                Launch
	Local                 bool              // Launch forks the tasks from this process
	Processes             int               // that it may still start, if Local
	JobEnd                func() time.Time  // zero if unknown
	Announce              func(ledger.Farm) // shows what is pending
	Leasing               *Leasing          // nil runs every item as an ordinary step
}

type farm struct {
	Config
	options                  options.Farm
	filler                   *filler
	catalog                  *catalog
	screen                   *screen
	log                      *items.Log // nil without --joblog
	mixed                    bool       // the items differ in their resources
	workers                  workers
	starting                 context.Context // ends when no more items may start
	cancelStarts             context.CancelFunc
	wake                     chan struct{}
	jobRecord                history.Record // what the history says of the job
	leaseWarning, waitNotice sync.Once

	mutex sync.Mutex
	stops
	tally     tally
	backlog   backlog
	health    health
	leases    leases
	probation probation
	steps     map[*attempt]bool // the attempts that are ordinary steps
	unbooked  int               // of those
	running   int               // attempts of both kinds whose step has not ended
	// used and budget are shares of the launcher's descriptors and processes.
	used, budget float64
	narrowed     bool
	jobEnd       time.Time
	paused       bool // the backlog is full
	listEnded    bool
	listErr      error
	newItems     int // that the list has gained during the run
}

func newFarm(config Config) *farm {
	f := &farm{
		Config: config, options: config.Invocation.Step.Farm, filler: newFiller(config.Invocation), budget: 1,
		workers: make(workers), wake: make(chan struct{}, 1), steps: map[*attempt]bool{}, health: health{nodes: map[string]*node{}},
	}
	f.catalog = &catalog{
		common: config.Invocation, template: config.Invocation.Template, marks: &f.filler.Marks, allocation: config.Allocation, limits: readLimits(&config),
		variants: map[string]*variant{}, shapes: map[string]*shape{},
	}
	f.starting, f.cancelStarts = context.WithCancel(context.Background())
	f.screen, f.tally.total = newScreen(config.Stdout, config.Stderr), unknownTotal
	f.Console = config.Console.To(f.screen)
	return f
}

// Run works through the items and returns the exit status. Its error is one that kept the farm from starting.
// The work has a goroutine of its own, so that no blocked file keeps a signal from ending the farm.
func Run(config Config) (status int, err error) {
	f := newFarm(config)
	defer f.cancelStarts()
	done := make(chan error, 1)
	go func() { done <- f.run() }()
	var patience <-chan time.Time
	for wasIdle := false; ; {
		select {
		case err := <-done:
			return locked(f, f.status), err
		case signal := <-f.Signals:
			if f.hear(signal) && patience == nil {
				patience = time.Tick(lastWords / 2)
			}
		case <-patience:
			isIdle := locked(f, func() bool { return f.running == 0 })
			if wasIdle && isIdle {
				return locked(f, f.status), nil
			}
			wasIdle = isIdle
		}
	}
}

func locked[T any](f *farm, read func() T) T {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return read()
}

func (f *farm) run() error {
	source, err := f.accept()
	if err != nil || source == nil {
		return err
	}
	defer source.list.Close()
	f.work(source)
	f.endProbation()
	if f.log != nil {
		f.fail(f.log.Close())
	}
	f.checkForChanges(source.list)

	f.mutex.Lock()
	if !f.Console.Quiet || f.status() != 0 {
		f.summarize()
	}
	f.mutex.Unlock()
	f.Console.Flush(text.MessageLimit)
	return nil
}

// work moves the items into the backlog, from which each attempt that ends starts the next.
func (f *farm) work(source *source) {
	if !f.Console.Quiet {
		defer inBackground(f.showProgress)()
	}
	defer close(f.workers)
	defer f.announcePending()()
	defer f.finishLeases()
	for tasks := source.tasks; ; {
		select {
		case t, more := <-tasks:
			f.mutex.Lock()
			f.takeIn(t, more, source)
		case <-f.wake:
			f.mutex.Lock()
		}
		f.paused = f.backlog.bytes >= readAhead
		if tasks = source.tasks; f.paused || f.listEnded || f.stopped() {
			tasks = nil
		}
		finished := f.finished()
		f.mutex.Unlock()
		if finished {
			return
		}
	}
}

// takeIn adds all the tasks that are ready, so that the lock is taken once for many.
func (f *farm) takeIn(t *task, more bool, source *source) {
	for ready := len(source.tasks); more; ready-- {
		if f.backlog.add(t); ready == 0 {
			break
		}
		t, more = <-source.tasks
	}
	f.listEnded = !more
	f.dispatch()
}

func (f *farm) finished() bool {
	return len(f.steps) == 0 && f.leases.attempts == 0 && (f.stopped() || f.listEnded && f.backlog.items == 0)
}

// pending counts the items that have yet to start, as far as they are known.
func (f *farm) pending() int {
	if f.stopped() {
		return 0
	}
	return f.backlog.items + max(f.tally.total-f.tally.read, 0)
}

// announcePending keeps glaunchctl steps up to date until stop is called. A farm that is over at once never shows.
func (f *farm) announcePending() (stop func()) {
	return inBackground(func(stopping <-chan struct{}) {
		first := &f.Invocation.Components[0]
		told := ledger.Farm{Name: f.Invocation.Step.Name, Command: first.Command}
		for wait, more := firstNotice, true; more; wait = min(2*wait, time.Second) {
			items := 0
			if more = pause(wait, stopping); more {
				items = locked(f, f.pending)
			}
			if items != told.Items {
				told.Items = items
				f.Announce(told)
			}
		}
	})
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
	ask := func() {
		end := f.JobEnd()
		f.mutex.Lock()
		defer f.mutex.Unlock()
		f.jobEnd = cmp.Or(end, f.jobEnd)
	}
	ask()
	go func() {
		for pause(clockPause, f.starting.Done()) {
			ask()
		}
	}()
}

// checkForChanges keeps a list that was still being written, or was edited, from passing for done.
func (f *farm) checkForChanges(l *items.List) {
	if !l.Changed() {
		return
	}
	count, err := l.CountNew()
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.newItems = count; count == 0 {
		f.Console.Warning(l.Name() + " has changed; the farm ran it as it was at the start")
	}
	f.listErr = cmp.Or(f.listErr, err)
}
