// Package attempt is one run of one item as a step. Both of a farm's executors use it, so an item behaves alike in either.
package attempt

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

// Runner is a step.Runner.
type Runner interface {
	Run(context.Context, *step.Request, step.Streams) (step.Result, error)
	RunBooked(context.Context, *step.Request, protocol.Booking, process.StepKey, step.Streams) (step.Result, error)
}

// Attempt is what the scheduler gives an executor.
type Attempt struct {
	ID      int // among the farm's attempts
	Item    items.Item
	Try     int           // from 1
	Request *step.Request // with the marks still in its texts
}

// Ended is the one answer to an Attempt.
type Ended struct {
	ID int
	step.Result
	Start  time.Time
	Took   time.Duration
	Output *Output // nil if there is none
	// Returned tells that the attempt is as if it had not been made.
	Returned bool
	Err      error  // kept the step from being booked
	Release  func() // if set, frees the attempt's place once its output has been printed
}

// IsStarved tells whether there was no descriptor or process left for the tasks.
func IsStarved(e *step.Result) bool {
	return e.Errno == unix.EAGAIN || e.Errno == unix.EMFILE || e.Errno == unix.ENFILE
}

// ErrCalledOff, from a step that has not started, returns the attempt.
var ErrCalledOff = errors.New("the farm has stopped")

// Run gives launch the streams that lead to output, and turns the step's end into the attempt's.
func (a *Attempt) Run(ctx context.Context, console *text.Console, output *Output, launch func(step.Streams) (step.Result, error)) Ended {
	own := console.To(labelled{&output.Stderr, &a.Item})
	own.Quiet = console.Quiet || a.Item.Number > 1 // a warning about one item is true of all
	defer own.Flush(text.MessageLimit)
	ended := Ended{ID: a.ID, Start: time.Now(), Output: output}
	result, err := launch(step.Streams{Output: &output.Stdout, Error: &output.Stderr, Console: own})
	ended.Result, ended.Took = result, time.Since(ended.Start)
	switch {
	case err == nil:
	case !result.Started && (ctx.Err() != nil || errors.Is(err, ErrCalledOff)):
		ended.Returned = true
	case len(result.Nodes) == 0:
		ended.Err = err
	default: // its own fault, such as a file's name
		own.Fail(err)
		ended.Status, ended.Ending, ended.Errno = max(result.Status, 1), "", protocol.ErrorOf(err).Errno
	}
	return ended
}

// labelled names the item in each of its step's errors.
type labelled struct {
	io.Writer
	item *items.Item
}

func (l labelled) Write(line []byte) (int, error) {
	const kind = ": error: "
	_, err := io.WriteString(l.Writer, strings.Replace(string(line), kind, kind+l.item.Label()+": ", 1))
	return len(line), err
}

// Goroutines lends goroutines whose stacks have grown already, which a step of a millisecond feels. Closing it ends them.
type Goroutines chan func()

// Go runs work in the background.
func (g Goroutines) Go(work func()) {
	select {
	case g <- work:
	default:
		go func() {
			for ; work != nil; work = <-g {
				work()
			}
		}()
	}
}
