package ctl

// This file is `glaunchctl top`.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/inspect/diagnosis"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

// gpuInterval spaces the looks at the GPUs, since starting NVML costs more than all the rest.
const gpuInterval = 10 * time.Second

func topCommand(attach attacher) *cli.Command {
	return &cli.Command{
		Name: "top", Usage: "show the job's nodes, steps and ranks live, until q is pressed",
		Flags: []cli.Flag{
			&cli.Float64Flag{Name: "interval", Value: 2, Usage: "`SECONDS` between two looks"},
			&cli.UintFlag{Name: "count", Aliases: []string{"n"}, Usage: "end after `NUMBER` looks", DefaultText: "no end"},
		},
		Before: func(c *cli.Context) error {
			if interval := c.Float64("interval"); interval >= 0.05 && interval <= 3600 {
				return noArguments(c)
			}
			return errors.New("--interval must be from 0.05 to 3600 seconds")
		},
		Action: func(c *cli.Context) error {
			job, err := attach()
			if err != nil {
				return err
			}
			ctx, quit := signal.NotifyContext(c.Context, unix.SIGINT, unix.SIGTERM, unix.SIGHUP)
			defer quit()
			view := &topView{job: job, out: c.App.Writer, survey: &diagnosis.Survey{}}
			view.terminal, _ = newScreen(view.out).(*terminal)
			if view.terminal != nil {
				defer onKey('q', quit)()
			}
			return view.run(ctx, time.Duration(c.Float64("interval")*float64(time.Second)), c.Uint("count"))
		},
	}
}

// onKey takes the terminal's keys one by one, until restore is called.
func onKey(key byte, pressed func()) (restore func()) {
	before, err := unix.IoctlGetTermios(0, unix.TCGETS)
	if err != nil || !process.InForeground(0) {
		return func() {}
	}
	during := *before
	during.Lflag &^= unix.ICANON | unix.ECHO
	during.Cc[unix.VMIN] = 1
	_ = unix.IoctlSetTermios(0, unix.TCSETS, &during) // the key then needs Enter
	go func() {
		for typed := []byte{0}; typed[0] != key; {
			if _, err := os.Stdin.Read(typed); err != nil {
				return
			}
		}
		pressed()
	}()
	return func() { _ = unix.IoctlSetTermios(0, unix.TCSETS, before) }
}

type topView struct {
	job      attached
	out      io.Writer
	terminal *terminal // nil in a pipe, which gets one picture after another

	steps    []ledger.Step
	survey   *diagnosis.Survey
	gpusSeen time.Time
}

func (v *topView) run(ctx context.Context, interval time.Duration, count uint) error {
	err, pause := v.look(), min(interval, diagnosis.Window)
	for shown := uint(0); err == nil && (count == 0 || shown < count); shown, pause = shown+1, interval {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		if err := v.look(); err != nil {
			return err
		}
		err = v.show()
	}
	return err
}

func (v *topView) look() (err error) {
	if v.steps, err = v.job.stepsToProbe(hasRanks); err != nil {
		return err
	}
	request := probe.Request{Workers: true, GPUs: time.Since(v.gpusSeen) >= gpuInterval}
	if request.GPUs {
		v.gpusSeen = time.Now()
	}
	v.survey = diagnosis.Look(v.job.probe, v.job.visibleSteps(v.steps), request).Since(v.survey)
	return nil
}

func (v *topView) show() error {
	if v.terminal != nil {
		return v.terminal.draw(v.frame)
	}
	_, err := io.WriteString(v.out, strings.Join(v.frame(math.MaxInt), "\n")+"\n\n")
	return err
}

// frame shares the lines out evenly among the nodes, steps and ranks, and what one leaves goes to the longer ones.
func (v *topView) frame(height int) []string {
	lines := linesOf(time.Now().Format(time.TimeOnly) + " " + capacity(&v.job.allocation, v.steps))
	parts := [][]string{linesOf(v.nodeTable()), linesOf(stepTable(v.steps, time.Now())), v.survey.Notes}
	if len(v.survey.Ranks) > 0 {
		parts = append(parts, linesOf(v.survey.Table()))
	}
	heightWith := func(limit int) int {
		sum := len(lines)
		for _, part := range parts {
			sum += min(len(part), limit) + min(len(part), 1)
		}
		return sum
	}
	limit := 1
	for heightWith(limit+1) <= height && heightWith(limit+1) > heightWith(limit) {
		limit++
	}
	for _, part := range parts {
		if len(part) > 0 {
			lines = append(append(lines, ""), clip(part, limit)...)
		}
	}
	return lines
}

func (v *topView) nodeTable() string {
	type load struct {
		ranks    int
		busy     float64
		memoryKB int64
	}
	loads := map[string]load{}
	for _, rank := range v.survey.Ranks {
		sum := loads[rank.Node]
		loads[rank.Node] = load{sum.ranks + 1, sum.busy + rank.CPUPercent/100, sum.memoryKB + rank.MemoryKB}
	}
	rows := [][]string{{"NODE", "RANKS", "BUSY CPUS", "MEMORY", "HELD", ""}}
	for index, free := range ledger.Free(&v.job.allocation, held(v.steps)) {
		node := &v.job.allocation.Nodes[index]
		sum := loads[node.Name]
		rows = append(rows, append([]string{node.Name, fmt.Sprint(sum.ranks), fmt.Sprintf("%.1f", sum.busy), text.Memory(sum.memoryKB)}, heldMeters(node, free)...))
	}
	return text.Table(rows)
}
