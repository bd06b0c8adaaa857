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

	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/sys/streams"
)

const (
	toStdout = iota
	toStderr
)

type componentRoutes struct{ input, output, error node.Stream }

type routes struct {
	components   []componentRoutes
	destinations []io.Writer
	opened       map[string]int // the launcher's files, as positions in destinations
	files        []io.Closer
	input        *os.File // what the launcher relays to the tasks, or nil
	terminal     *terminal
	names        streams.Names
}

var errTwoInputs = errors.New("the parts of a step can share one input only; give the others -i none, or a name with %t")

func (s *step) route(ctx context.Context) (*routes, error) {
	r := &routes{destinations: []io.Writer{toStdout: s.Output, toStderr: s.Error}}
	if fd := s.request.Terminal; fd != nil {
		if r.terminal = openTerminal(*fd); r.terminal == nil {
			s.Console.Error("--pty needs a terminal on descriptor " + strconv.Itoa(*fd) + ", so the step runs without one")
		}
	}
	for index := range s.request.Components {
		routed, err := s.routeComponent(ctx, r, &s.request.Components[index])
		if err != nil {
			return r, err
		}
		r.components = append(r.components, routed)
	}
	return r, nil
}

func (s *step) routeComponent(ctx context.Context, r *routes, component *Component) (routed componentRoutes, err error) {
	if r.terminal != nil {
		r.input = r.terminal.file
		return routed, nil // every stream is rank 0's alone
	}
	if component.Stdin.File != nil || component.Stdout.File != nil || component.Stderr.File != nil {
		r.names = s.FileNames(s.request, s.booking.StepID)
	}
	tasks := s.booking.Plan.Tasks
	if routed.input, err = s.routeInput(ctx, r, component.Stdin.Among(tasks)); err != nil {
		return routed, err
	}
	if routed.output, err = s.routeOutput(ctx, r, component.Stdout.Among(tasks), component, toStdout); err != nil {
		return routed, err
	}
	routed.error, err = s.routeOutput(ctx, r, component.Stderr.Among(tasks), component, toStderr)
	return routed, err
}

func (s *step) routeInput(ctx context.Context, r *routes, route streams.Route) (stream node.Stream, err error) {
	switch {
	case route.Rank == streams.NoRank || route.File.PerTask():
	case route.File != nil:
		route.File, err = nil, s.openInput(ctx, r, route.File.Expand(r.names))
	case r.input != nil && r.input != s.Input:
		err = errTwoInputs
	case s.Input == nil || isNull(s.Input):
		route.Rank = streams.NoRank
	default:
		r.input = s.Input
	}
	return node.Stream{Route: route}, err
}

func (s *step) openInput(ctx context.Context, r *routes, path string) error {
	if r.input != nil {
		if r.input.Name() != path {
			return errTwoInputs
		}
		return nil
	}
	file, err := unlessEnded(ctx, s, func() (*os.File, error) { return os.Open(path) })
	if err != nil {
		return fmt.Errorf("cannot read the input file: %w", err)
	}
	r.input, r.files = file, append(r.files, file)
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return fmt.Errorf("the input file %q is a folder", path)
	}
	return nil
}

func (s *step) routeOutput(ctx context.Context, r *routes, route streams.Route, component *Component, standard int) (node.Stream, error) {
	if route.File.PerTask() {
		return node.Stream{Route: route}, nil
	}
	if route.File == nil {
		return node.Stream{Route: route, Destination: standard}, nil
	}
	path := route.File.Expand(r.names)
	if _, known := r.opened[filepath.Clean(path)]; !known {
		file, err := unlessEnded(ctx, s, func() (*streams.File, error) {
			return streams.Create(streams.Target{Path: path, Append: component.Append})
		})
		if err != nil {
			return node.Stream{}, err
		}
		if r.opened == nil {
			r.opened = map[string]int{}
		}
		r.opened[filepath.Clean(path)] = len(r.destinations)
		r.destinations, r.files = append(r.destinations, file), append(r.files, file)
	}
	return node.Stream{Route: streams.Route{Rank: route.Rank}, Destination: r.opened[filepath.Clean(path)]}, nil
}

func (r *routes) close() (err error) {
	for _, file := range r.files {
		err = errors.Join(err, file.Close())
	}
	return err
}
