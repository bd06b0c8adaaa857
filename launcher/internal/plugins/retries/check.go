package retries

// This file finds out which nodes answer, and runs --node-check on them.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/errgroup"

	"glaunch/engine"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

const (
	checksAtOnce = 256
	quotedBytes  = 2 << 10
	quotedNodes  = 5
)

// finding is what one node's check has shown.
type finding struct {
	standing standing // clean, unfit or absent
	why      string
	output   string
}

// examine checks some of the job's nodes side by side. Any node that is not among the job's has left it.
func (r *run) examine(ctx context.Context, t *step.Try, job *engine.Allocation, nodes []string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	findings, positions := make([]finding, len(nodes)), map[string]int{}
	for index := range job.Nodes {
		positions[job.Nodes[index].Name] = index
	}
	checker := checker{settings: r.settings, like: t.Request.Components[0].Component, stepID: t.Booking.StepID}
	checker.Runner = step.Runner{Setting: t.Setting, Nodes: t.Nodes, Supervisor: t.Supervisor}
	_, err := step.Await(ctx, t, func() (any, error) {
		var checks errgroup.Group
		checks.SetLimit(checksAtOnce)
		for index, node := range nodes {
			findings[index] = finding{standing: absent, why: "it is no longer in the job"}
			if position, inJob := positions[node]; inJob {
				checks.Go(func() error { findings[index] = checker.look(ctx, job, position); return nil })
			}
		}
		return nil, checks.Wait()
	})
	if err == nil && checker.terminated.Load() {
		err = step.Interruption{Number: syscall.SIGTERM}
	}
	if err != nil {
		return err
	}
	return r.weigh(t, nodes, findings, len(nodes) >= len(job.Nodes))
}

func (r *run) weigh(t *step.Try, nodes []string, findings []finding, ofAll bool) error {
	has := func(wanted standing) int {
		return slices.IndexFunc(findings, func(f finding) bool { return f.standing == wanted })
	}
	if first := has(unfit); ofAll && first >= 0 && has(clean) < 0 {
		t.PrintLines(quote(nodes[first], findings[first].output))
		return fmt.Errorf("--node-check fails on every node, so the check itself is at fault; on %s, %s", nodes[first], findings[first].why)
	}
	quoted := 0
	for index, found := range findings {
		if isNews := r.evidence.noteCheck(nodes[index], found.standing, found.why); isNews && found.standing == unfit {
			t.Console.Print("node " + nodes[index] + " is not used: " + found.why)
			quoted++
			if quoted <= quotedNodes {
				t.PrintLines(quote(nodes[index], found.output))
			}
		}
	}
	return nil
}

func quote(node, output string) string {
	var quoted strings.Builder
	for line := range strings.Lines(output) {
		quoted.WriteString("  " + node + ": " + line)
	}
	return quoted.String()
}

// checker runs a check as a task of its own that sees all of its node. It needs no booking, and leaves no record.
type checker struct {
	step.Runner
	settings
	like       options.Component
	stepID     int
	terminated atomic.Bool // by the job's SIGTERM
}

func (c *checker) look(ctx context.Context, job *engine.Allocation, position int) finding {
	link, err := c.Nodes.Open(job.Nodes[position].Name, protocol.ListSteps, new(process.NewStepKey()), nil)
	if err != nil {
		return finding{standing: absent, why: "it does not answer"}
	}
	link.Close()
	if c.check == "" {
		return finding{}
	}
	limit, signals, output := ctx, make(chan protocol.Signal, 1), &tail{}
	if c.checkTime > 0 {
		var cancel context.CancelFunc
		limit, cancel = context.WithTimeout(ctx, c.checkTime)
		defer cancel()
	}
	defer context.AfterFunc(limit, func() { signals <- protocol.Killing() })()
	result, err := c.run(limit, job, position, step.Streams{Output: output, Error: output, Console: text.NewConsole("", io.Discard), Signals: signals})
	switch {
	case slices.ContainsFunc(result.JobSignals, protocol.Signal.Ends):
		c.terminated.Store(true)
		return finding{}
	case result.Status != 0 && slices.ContainsFunc(result.JobSignals, protocol.Signal.Warns): // which may be what ended it
		return c.look(ctx, job, position)
	case errors.Is(err, protocol.ErrUnavailable) || errors.Is(err, protocol.ErrNodesDown) || result.Ending == protocol.NodeLost:
		return finding{standing: absent, why: "it does not answer"}
	case err == nil && result.Status == 0:
		return finding{}
	case limit.Err() != nil:
		return finding{unfit, "its check took more than " + text.Clock(c.checkTime) + " (--node-check-time)", output.String()}
	case err != nil:
		return finding{unfit, "its check could not start: " + err.Error(), ""}
	}
	return finding{unfit, fmt.Sprintf("its check failed with status %d", result.Status), output.String()}
}

func (c *checker) run(ctx context.Context, job *engine.Allocation, position int, to step.Streams) (step.Result, error) {
	alone := engine.Allocation{Name: job.Name, Nodes: []engine.Node{job.Nodes[position]}, Defaults: job.Defaults}
	alone.Nodes[0].HetGroup, alone.Defaults.WholeStepsTakeGPUs = 0, true
	program := options.Component{
		Request: engine.Request{Sharing: engine.ExternalLauncher}, Command: []string{"/bin/sh", "-c", c.check}, Dir: c.like.Dir, Export: c.like.Export,
	}
	request := step.NewRequest(&options.Invocation{Step: options.Step{Name: "node-check"}, Components: []options.Component{program}})
	plan, err := engine.Place(alone, request.Resources(), engine.Usage{})
	if err != nil {
		return step.Result{}, err
	}
	plan.Nodes[0].Index = position
	return c.RunBooked(ctx, request, protocol.Booking{StepID: c.stepID, Plan: plan}, process.NewStepKey(), to)
}

// tail keeps the end of a check's output.
type tail struct {
	mutex sync.Mutex
	data  []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.data = append(t.data, data...)
	t.data = t.data[max(len(t.data)-quotedBytes, 0):]
	return len(data), nil
}

func (t *tail) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return string(t.data)
}
