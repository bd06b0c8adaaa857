package step

// This file is the seam for a step whose tasks the real srun starts.

import (
	"context"
	"os"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

// Delegate starts a try's tasks in the nodes' place. It also applies -K and -W, words the tasks' failures, and settles the status.
type Delegate interface {
	// Relays tells whether the launcher is to open the step's shared files and carry its output.
	Relays(*Request) bool
	// Prepare is that of Nodes, but the tasks may start at once. input is what they read if the step is relayed.
	Prepare(ctx context.Context, t *Try, parts []protocol.Part, input *os.File, onEvent func(part int, event protocol.Event)) ([]protocol.Handle, error)
}

func (r *Runner) newKey() process.StepKey {
	if r.Delegate != nil {
		return process.NewStepKey().InSlurm()
	}
	return process.NewStepKey()
}

func (t *Try) prepareDelegate(ctx context.Context) ([]protocol.Handle, error) {
	t.exits.silent = true
	handles, err := t.Delegate.Prepare(ctx, t, t.parts(), t.wiring.input, t.takeDelegated)
	if err == nil {
		t.wiring.input = nil
	}
	return handles, err
}

func (t *Try) takeDelegated(part int, event protocol.Event) {
	if event.Kind == protocol.Output {
		t.relaying.Add(1)
		defer t.relaying.Add(-1)
		for _, hooks := range t.hooks {
			if hooks.OnRelayed != nil {
				hooks.OnRelayed(event.Destination, event.Data)
			}
		}
	}
	t.take(part, event)
}

// IsRelaying tells whether a Delegate's output is being passed on just now, which a slow reader can hold up for long.
func (t *Try) IsRelaying() bool { return t.relaying.Load() > 0 }
