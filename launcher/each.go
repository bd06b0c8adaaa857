package launcher

// This file runs --each: one step for each line of a list.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"syscall"

	"glaunch/engine"
	"glaunch/launcher/internal/farm"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/process"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/streams"
	"glaunch/launcher/internal/text"
)

const (
	widestFarm         = 4096 // items at once
	descriptorsPerItem = 8
)

func (l *launcher) runFarm() (int, error) {
	request := step.NewRequest(l.invocation)
	width, err := l.farmWidth(request.Resources())
	if err != nil {
		return 0, err
	}
	widenRuntime()
	if err := l.prepareSharedFiles(request); err != nil {
		return 0, err
	}
	process.ReserveDescriptors(width*descriptorsPerItem + 24)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var stoppedBy atomic.Int32
	defer l.signals.listen(func(number syscall.Signal) {
		if request.EndedBy(number) {
			stoppedBy.Store(int32(number))
			cancel()
		}
	})()
	l.console.Flush(text.MessageLimit)
	status := farm.Run(ctx, farm.Config{
		Options: l.invocation.Step.Farm, Templates: templates(l.invocation), Quiet: l.invocation.Step.Quiet, Width: width,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		Launch: func(ctx context.Context, item farm.Item, stdout, stderr io.Writer) (int, error) {
			return l.runItem(ctx, *request, item, stdout, stderr)
		},
	})
	if number := stoppedBy.Load(); number != 0 && status != 0 {
		return 128 + int(number), nil
	}
	return status, nil
}

// farmWidth counts the items that fit the idle job side by side.
func (l *launcher) farmWidth(wanted []engine.Request) (width int, err error) {
	for index := range wanted {
		if wanted[index].Sharing == engine.Overlapping {
			wanted[index].Sharing = engine.Booked
		}
	}
	var usage engine.Usage
	for ; width < widestFarm; width++ {
		plan, err := engine.Place(l.job.Allocation, wanted, usage)
		if errors.Is(err, engine.ErrBusy) {
			break
		}
		if err != nil || plan.Sharing != engine.Booked {
			return 1, err
		}
		for _, node := range plan.Nodes {
			usage.Held = append(usage.Held, node.Holding)
		}
	}
	return width, nil
}

// prepareSharedFiles empties once an output file that all items name, and has the items append to it.
func (l *launcher) prepareSharedFiles(request *step.Request) error {
	for index := range request.Components {
		component := &request.Components[index]
		keep := component.Append || request.Farm.Resume
		for _, route := range []streams.Route{component.Stdout, component.Stderr} {
			if !isSharedFile(route) {
				continue
			}
			component.Append = true
			if keep {
				continue
			}
			if route.File.PerTask() {
				return fmt.Errorf("each item would overwrite %q; put {#} or {} in the name, or add --open-mode=append", cmp.Or(component.Output, component.Error))
			}
			file, err := streams.Create(streams.Target{Path: route.File.Expand(l.runner.FileNames(request, 0))})
			if err != nil {
				return err
			}
			_ = file.Close() // nothing was written
		}
	}
	return nil
}

func isSharedFile(route streams.Route) bool {
	first, second := farm.Item{Number: 1, Line: "a"}, farm.Item{Number: 2, Line: "b"}
	return route.File != nil && route.Rank == streams.EveryRank &&
		forItem(route, first).File.Expand(streams.Names{Step: 1}) == forItem(route, second).File.Expand(streams.Names{Step: 2})
}

func forItem(route streams.Route, item farm.Item) streams.Route {
	route.File = route.File.MapText(item.FileName)
	return route
}

func templates(invocation *options.Invocation) (words []string) {
	for _, component := range invocation.Components {
		words = slices.Concat(words, component.Command, []string{component.Input, component.Output, component.Error})
	}
	return words
}

func (l *launcher) runItem(ctx context.Context, request step.Request, item farm.Item, stdout, stderr io.Writer) (int, error) {
	request.Interrupt, request.KeepsWaiting, request.Components = options.InterruptQuits, true, slices.Clone(request.Components)
	for index := range request.Components {
		component := &request.Components[index]
		component.Command, component.Stdin = item.Command(component.Command), forItem(component.Stdin, item)
		component.Stdout, component.Stderr = forItem(component.Stdout, item), forItem(component.Stderr, item)
	}
	messages := text.NewConsole(l.name, stderr)
	messages.Quiet = item.Number > 1 || l.console.Quiet // a warning about one item is true of all
	defer messages.Flush(text.MessageLimit)
	signals := make(chan syscall.Signal, 16)
	defer l.signals.queue(signals)()
	result, err := l.runner.Run(ctx, &request, step.Streams{Output: stdout, Error: stderr, Console: messages, Signals: signals})
	if err != nil && ctx.Err() == nil && len(result.Nodes) > 0 { // its own fault, such as a file name
		messages.Fail(err)
		return 1, nil
	}
	return result.Status, err
}
