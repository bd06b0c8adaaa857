// Package farm runs one step for each line of a list (--each).
package farm

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"glaunch/launcher/internal/options"
)

// Config is everything that a farm needs from the launcher.
type Config struct {
	Options options.Farm
	// Templates are the command's words and the -o and -e patterns. If one holds {#},
	// an item that moved in the list is other work, which --resume must not skip.
	Templates      []string
	Stdin          io.Reader // the list, when Options.List is "-"
	Stdout, Stderr *os.File
	Quiet          bool // no progress, and no summary unless something went wrong
	Width          int  // how many items can run at once
	// Launch runs one item to its end. It is called from up to Width goroutines at once, and must not use
	// the writers after it returns. An error means that no item could ever run, and stops the farm.
	// Its context ends when the farm stops early: an item that has not started then returns an error.
	Launch func(ctx context.Context, item Item, stdout, stderr io.Writer) (status int, err error)
}

type farm struct {
	Config
	console *console
	log     *jobLog // nil without --joblog
	queue   *queue
	tally   tally
	stop    context.CancelFunc
}

// Run works through the list and returns the exit status: the highest of any item,
// and at least 1 unless every item succeeded. Once ctx ends it only waits for the running items.
func Run(ctx context.Context, config Config) (status int) {
	config.Width = max(config.Width, 1)
	f := &farm{Config: config, console: newConsole(config.Stdout, config.Stderr), queue: newQueue()}
	if err := f.run(ctx); err != nil {
		f.console.say("error: " + err.Error())
		return 1
	}
	if !f.Quiet || f.tally.status() != 0 {
		f.console.say(f.tally.summary(f.Options.JobLog)...)
	}
	return f.tally.status()
}

// run returns the errors that come before the first item. Later ones go into the tally.
func (f *farm) run(ctx context.Context) error {
	list, err := openList(f.Options.List, f.Stdin)
	if err != nil {
		return err
	}
	defer list.close()
	done := newSuccesses(f.Templates)
	if f.Options.JobLog != "" {
		if f.log, err = openJobLog(f.Options, done, f.console); err != nil {
			return err
		}
		defer func() { f.tally.note(f.log.close()) }()
	}
	f.tally.setTotal(list.total)
	go f.feed(list, done) // not waited for: a read from a silent pipe cannot be interrupted
	f.work(ctx)
	return nil
}

// feed queues the items that have yet to succeed.
func (f *farm) feed(list *list, done *successes) {
	defer f.queue.finish()
	count := 0
	for item, err := range list.items() {
		if err != nil {
			f.tally.note(err)
			return
		}
		count = item.Number
		if done.claim(item) {
			f.tally.skip()
		} else if !f.queue.push(item) {
			return
		}
	}
	f.tally.setTotal(count)
}

// work starts a worker for each of the first Width items. Each then fetches its own, which saves a hand-over.
func (f *farm) work(ctx context.Context) {
	ctx, f.stop = context.WithCancel(ctx)
	defer f.stop()
	context.AfterFunc(ctx, f.queue.abandon)
	if !f.Quiet {
		defer showProgress(f.console, &f.tally)()
	}
	var workers sync.WaitGroup
	for range f.Width {
		first, ok := f.queue.pop()
		if !ok {
			break
		}
		workers.Go(func() { f.workFrom(ctx, first) })
	}
	workers.Wait()
}

func (f *farm) workFrom(ctx context.Context, item Item) {
	held := newOutput(f.Width)
	for ok := true; ok && ctx.Err() == nil; item, ok = f.queue.pop() {
		status, err := f.runItem(ctx, item, held)
		switch {
		case err == nil:
			f.tally.end(item, status)
		case !errors.Is(err, errNotStarted):
			f.tally.note(err)
			f.stop()
		}
	}
}

var errNotStarted = errors.New("the farm stopped before the item started")

// runItem tries an item until it succeeds or its retries are spent.
func (f *farm) runItem(ctx context.Context, item Item, held *output) (status int, err error) {
	defer held.reset()
	for try := (attempt{Item: item, try: 1}); ; try.try++ {
		if err := f.launch(ctx, &try, held); err != nil {
			return 0, err
		}
		last := try.status == 0 || try.try > f.Options.Retries || ctx.Err() != nil
		if !last {
			held.stdout.reset() // a reader of the results must not get the item twice
		}
		if err := f.publish(try, held); err != nil || last {
			return try.status, err
		}
		if !f.Quiet {
			f.console.say(try.retryNotice(f.Options.Retries))
		}
	}
}

func (f *farm) launch(ctx context.Context, try *attempt, held *output) (err error) {
	held.reset()
	try.start = time.Now()
	try.status, err = f.Launch(ctx, try.Item, &held.stdout, &held.stderr)
	try.took = time.Since(try.start)
	if err != nil && ctx.Err() != nil {
		return errNotStarted
	}
	return err
}

// publish prints before it logs, so that --resume never skips an item whose output was lost.
func (f *farm) publish(try attempt, held *output) error {
	if err := f.console.print(held); err != nil {
		return try.lostOutput(err)
	}
	if f.log == nil {
		return nil
	}
	return f.log.add(try)
}
