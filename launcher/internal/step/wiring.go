package step

// This file decides where the tasks' streams go, from -i, -o, -e and --pty, and opens the launcher's own files.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/streams"
)

const (
	toStdout = iota
	toStderr
)

type componentStreams struct{ input, output, error protocol.Stream }

// wiring is the same for all placements of a try.
type wiring struct {
	components   []componentStreams
	destinations []io.Writer
	opened       map[string]int // the launcher's files, as positions in destinations
	files        []io.Closer
	input        *os.File // what the launcher relays to the tasks, or nil
	terminal     *terminal
	names        streams.Names
}

var errTwoInputs = errors.New("the parts of a step can share one input only; give the others -i none, or a name with %t")

func (t *Try) wire(ctx context.Context) error {
	w := &t.wiring
	w.destinations = []io.Writer{toStdout: t.Output, toStderr: t.Error}
	if t.Delegate != nil && !t.Delegate.Relays(t.Request) {
		w.components = make([]componentStreams, len(t.Request.Components))
		return nil
	}
	if fd := t.Request.Terminal; fd != nil {
		w.terminal = openTerminal(*fd)
		if w.terminal == nil {
			t.Console.Error("--pty needs a terminal on descriptor " + strconv.Itoa(*fd) + ", so the step runs without one")
		}
	}
	for index := range t.Request.Components {
		routed, err := t.routeComponent(ctx, w, &t.Request.Components[index])
		if err != nil {
			return err
		}
		w.components = append(w.components, routed)
	}
	return nil
}

func (t *Try) routeComponent(ctx context.Context, w *wiring, component *Component) (routed componentStreams, err error) {
	if w.terminal != nil {
		w.input = w.terminal.file
		return routed, nil // every stream is rank 0's alone
	}
	if component.Stdin.File != nil || component.Stdout.File != nil || component.Stderr.File != nil {
		w.names = t.FileNames(t.Request, t.Booking.StepID)
	}
	tasks := t.Booking.Plan.Tasks
	if routed.input, err = t.routeInput(ctx, w, component.Stdin.Among(tasks)); err != nil {
		return routed, err
	}
	if routed.output, err = t.routeOutput(ctx, w, component.Stdout.Among(tasks), component, toStdout); err != nil {
		return routed, err
	}
	routed.error, err = t.routeOutput(ctx, w, component.Stderr.Among(tasks), component, toStderr)
	return routed, err
}

func (t *Try) routeInput(ctx context.Context, w *wiring, route streams.Route) (stream protocol.Stream, err error) {
	switch {
	case route.Rank == streams.NoRank || route.File.PerTask():
	case route.File != nil:
		route.File, err = nil, t.openInput(ctx, w, route.File.Expand(w.names))
	case w.input != nil && w.input != t.Input:
		err = errTwoInputs
	case t.Input == nil || isNull(t.Input):
		route.Rank = streams.NoRank
	default:
		w.input = t.Input
	}
	return protocol.Stream{Route: route}, err
}

func (t *Try) openInput(ctx context.Context, w *wiring, path string) error {
	if w.input != nil {
		if w.input.Name() != path {
			return errTwoInputs
		}
		return nil
	}
	file, err := Await(ctx, t, func() (*os.File, error) { return os.Open(path) })
	if err != nil {
		return fmt.Errorf("cannot read the input file: %w", err)
	}
	w.input, w.files = file, append(w.files, file)
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return fmt.Errorf("the input file %q is a folder", path)
	}
	return nil
}

func (t *Try) routeOutput(ctx context.Context, w *wiring, route streams.Route, component *Component, standard int) (protocol.Stream, error) {
	if route.File.PerTask() {
		return protocol.Stream{Route: route}, nil
	}
	if route.File == nil {
		return protocol.Stream{Route: route, Destination: standard}, nil
	}
	path := route.File.Expand(w.names)
	if _, known := w.opened[filepath.Clean(path)]; !known {
		file, err := Await(ctx, t, func() (*streams.File, error) {
			return streams.Create(streams.Target{Path: path, Append: component.Append})
		})
		if err != nil {
			return protocol.Stream{}, err
		}
		if w.opened == nil {
			w.opened = map[string]int{}
		}
		w.opened[filepath.Clean(path)] = len(w.destinations)
		w.destinations, w.files = append(w.destinations, file), append(w.files, file)
	}
	return protocol.Stream{Route: streams.Route{Rank: route.Rank}, Destination: w.opened[filepath.Clean(path)]}, nil
}

func (w *wiring) close() (err error) {
	for _, file := range w.files {
		err = errors.Join(err, file.Close())
	}
	return err
}
