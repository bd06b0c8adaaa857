package launcher

// This file runs --each: one step for each line of a list.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"glaunch/engine"
	"glaunch/launcher/internal/farm"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/process"
	"glaunch/launcher/internal/streams"
)

const (
	widestFarm         = 4096 // items at once
	descriptorsPerItem = 8
)

func (l *launcher) runFarm() (int, error) {
	width, err := l.farmWidth()
	if err != nil {
		return 0, err
	}
	widenRuntime()
	if err := l.prepareSharedFiles(); err != nil {
		return 0, err
	}
	process.ReserveDescriptors(width*descriptorsPerItem + 24)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var stoppedBy atomic.Int32
	defer l.signals.listen(func(number syscall.Signal) {
		if endsStep(number) && !slices.Contains(l.invocation.Step.IgnoredSignals, number) {
			stoppedBy.Store(int32(number))
			cancel()
		}
	})()
	l.console.flush(messageLimit)
	status := farm.Run(ctx, farm.Config{
		Options: l.invocation.Step.Farm, Templates: templates(l.invocation), Quiet: l.invocation.Step.Quiet, Width: width,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Launch: l.runItem,
	})
	if number := stoppedBy.Load(); number != 0 && status != 0 {
		return 128 + int(number), nil
	}
	return status, nil
}

// farmWidth counts the items that fit the idle job side by side.
func (l *launcher) farmWidth() (width int, err error) {
	wanted := requests(l.invocation)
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
func (l *launcher) prepareSharedFiles() error {
	for index := range l.invocation.Components {
		component := &l.invocation.Components[index]
		keep := component.Append || l.invocation.Step.Farm.Resume
		for _, pattern := range []string{component.Output, component.Error} {
			if !isSharedFile(pattern) {
				continue
			}
			component.Append = true
			if keep {
				continue
			}
			if streams.PerTask(pattern) {
				return fmt.Errorf("each item would overwrite %q; put {#} or {} in the name, or add --open-mode=append", pattern)
			}
			file, err := streams.Create(streams.Target{Path: streams.Expand(pattern, l.fileNames(0))})
			if err != nil {
				return err
			}
			_ = file.Close() // nothing was written
		}
	}
	return nil
}

func isSharedFile(pattern string) bool {
	if pattern == "all" || pattern == "none" || pattern == "-" || strings.Trim(pattern, "0123456789") == "" {
		return false
	}
	first, second := farm.Item{Number: 1, Line: "a"}, farm.Item{Number: 2, Line: "b"}
	return streams.Expand(first.FileName(pattern), streams.Names{Step: 1}) == streams.Expand(second.FileName(pattern), streams.Names{Step: 2})
}

func templates(invocation *options.Invocation) (words []string) {
	for _, component := range invocation.Components {
		words = slices.Concat(words, component.Command, []string{component.Input, component.Output, component.Error})
	}
	return words
}

func (l *launcher) runItem(ctx context.Context, item farm.Item, stdout, stderr io.Writer) (int, error) {
	invocation := *l.invocation
	invocation.Step.Interrupt = options.InterruptQuits
	invocation.Components = slices.Clone(invocation.Components)
	for index := range invocation.Components {
		component := &invocation.Components[index]
		component.Command, component.Input = item.Command(component.Command), item.FileName(component.Input)
		component.Output, component.Error = item.FileName(component.Output), item.FileName(component.Error)
	}
	messages := newConsole(l.console.name, stderr)
	messages.quiet = item.Number > 1 || l.console.quiet // a warning about one item is true of all
	defer messages.flush(messageLimit)
	itemStep := &step{launcher: l, invocation: &invocation, console: messages, stdout: stdout, stderr: stderr}
	status, err := itemStep.run(ctx)
	if err != nil && ctx.Err() == nil && itemStep.booking.Plan.Tasks > 0 { // its own fault, such as a file name
		messages.error(err.Error())
		return 1, nil
	}
	return status, err
}
