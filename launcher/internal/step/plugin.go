package step

// This file is what a plugin's launcher half can hook, and what it can do beside the exported parts of Try.

import (
	"context"
	"io"
	"strings"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/streams"
)

// Plugin is a feature's half in the launcher. Check and Fit may be nil.
type Plugin struct {
	Name string
	// Check refuses bad options and variables, before anything is booked.
	Check func(*Request, slurm.Env) error
	// Fit adapts a command line's request to the job, for a dry run too.
	Fit func(*Request, *engine.Allocation) error
	// Begin is called once for each step, and returns nil to leave the step alone.
	Begin      func(*Step) *Hooks
	NativeOnly bool // the real srun does this for its own steps
}

// Hooks are called in the order of the plugins, all in the step's own goroutine. Any may be nil.
// Only those with a context, and AfterTry, may block, which they do through Await.
type Hooks struct {
	// BeforeBooking and AfterBooking are called each time that a try is placed.
	BeforeBooking func(context.Context, *Try, *protocol.BookingRequest) error
	AfterBooking  func(context.Context, *Try) error
	BeforeTry     func(context.Context, *Try) error // when it is booked and its files are open
	// Settings returns a pointer to plain data for the node half, or nil. It is called each time that the try is placed.
	Settings  func(*Try) any
	OnStart   func(*Try) // when all nodes are ready
	OnMessage func(t *Try, part int, message protocol.PluginMessage)
	// OnRelayed sees the output that a Delegate relays, which no node does. It is called from other goroutines.
	OnRelayed func(destination int, data []byte)
	// OnExit and OnNodeFault come before the rules for ending, so a failure is not taken for its own consequence.
	OnExit      func(t *Try, part int, exit protocol.TaskExit)
	OnNodeFault func(t *Try, part int, event protocol.Event) // Failed or Lost
	// AfterExit is for an end that may bear on the other tasks: not while the step is ending, or has its time to save.
	AfterExit func(t *Try, rank, status int)
	// OnSignal sees what the launcher sends to the tasks, which leaves out the job's own signals.
	OnSignal func(*Try, protocol.Signal)
	// AfterTry follows each OnStart, once the result is known and before it is recorded. Any plugin can ask for another try.
	AfterTry func(*Try) (again bool)

	plugin string
}

// Check runs the plugins' checks.
func Check(plugins []Plugin, request *Request, env slurm.Env) error {
	for _, plugin := range plugins {
		if plugin.Check == nil {
			continue
		}
		if err := plugin.Check(request, env); err != nil {
			return err
		}
	}
	return nil
}

// Fit runs the plugins' functions of that name.
func Fit(plugins []Plugin, request *Request, job *engine.Allocation) error {
	for _, plugin := range plugins {
		if plugin.Fit == nil {
			continue
		}
		if err := plugin.Fit(request, job); err != nil {
			return err
		}
	}
	return nil
}

func (t *Try) beforeBooking(ctx context.Context, wanted *protocol.BookingRequest) (err error) {
	for _, hooks := range t.hooks {
		if hooks.BeforeBooking != nil && err == nil {
			err = hooks.BeforeBooking(ctx, t, wanted)
		}
	}
	return err
}

func (t *Try) afterBooking(ctx context.Context) (err error) {
	t.Exports = nil
	for _, hooks := range t.hooks {
		if hooks.AfterBooking != nil && err == nil {
			err = hooks.AfterBooking(ctx, t)
		}
	}
	t.noteBooking()
	return err
}

func (s *Step) beginPlugins() {
	for _, plugin := range s.Plugins {
		if hooks := plugin.Begin(s); hooks != nil {
			hooks.plugin = plugin.Name
			s.hooks = append(s.hooks, hooks)
		}
	}
}

// Tell sends plain data to the plugin's half on one of the step's nodes.
func (t *Try) Tell(part int, plugin string, pointer any) {
	t.send(part, protocol.Request{Kind: protocol.ToPlugin, Message: protocol.Pack(plugin, pointer)})
}

// Hold keeps the try going after its tasks have ended, until release is called in its goroutine or the try is abandoned.
func (t *Try) Hold() (release func()) {
	t.holds++
	return func() { t.holds-- }
}

// Destinations returns where the launcher writes the first program's two streams. For those that the nodes write, it gives its own.
func (t *Try) Destinations() (output, errors io.Writer) {
	of := func(stream protocol.Stream, own io.Writer) io.Writer {
		switch {
		case stream.Rank == streams.NoRank:
			return io.Discard
		case stream.File != nil || t.wiring.terminal != nil:
			return own
		}
		return t.wiring.destinations[stream.Destination]
	}
	first := &t.wiring.components[0]
	return of(first.output, t.Output), of(first.error, t.Error)
}

// PrintLines prints a block of text as glaunch's own messages.
func (t *Try) PrintLines(block string) {
	for line := range strings.Lines(block) {
		t.Console.Print(strings.TrimSuffix(line, "\n"))
	}
}
