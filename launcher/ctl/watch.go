package ctl

// This file is `glaunchctl steps --watch`.

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/sys/text"
)

const meterWidth = 24

// screen shows the job again and again.
type screen interface {
	show(allocation *engine.Allocation, steps []ledger.Step) error
}

func newScreen(out io.Writer) screen {
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return &terminal{file}
	}
	return &logScreen{out: out}
}

func watch(ctx context.Context, job attached, screen screen, interval time.Duration) error {
	for {
		steps, err := job.board.Steps()
		if err == nil {
			err = screen.show(&job.allocation, steps)
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
	}
}

// logScreen prints the steps whenever one has come, gone or changed its state.
type logScreen struct {
	out  io.Writer
	last string
}

func (l *logScreen) show(allocation *engine.Allocation, steps []ledger.Step) error {
	timeless := stepTable(steps, time.Time{}) + capacity(allocation, steps)
	if timeless == l.last {
		return nil
	}
	l.last = timeless
	now := time.Now()
	_, err := fmt.Fprintf(l.out, "%s %s%s\n", now.Format(time.TimeOnly), capacity(allocation, steps), stepTable(steps, now))
	return err
}

// terminal draws over the last picture. It changes no mode, so it has nothing to restore when it is killed.
type terminal struct{ file *os.File }

func (t *terminal) show(allocation *engine.Allocation, steps []ledger.Step) error {
	return t.draw(func(height int) []string { return frame(allocation, steps, height) })
}

func (t *terminal) draw(frame func(height int) []string) error {
	const home, eraseLine, eraseBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	width, height, err := term.GetSize(int(t.file.Fd()))
	if err != nil || width == 0 || height == 0 {
		width, height = 80, 24
	}
	picture := home
	for _, line := range frame(height - 1) {
		runes := []rune(line)
		picture += string(runes[:min(len(runes), width-1)]) + eraseLine + "\n"
	}
	_, err = t.file.WriteString(picture + eraseBelow)
	return err
}

// frame gives the nodes up to a third of the lines, and the steps the rest.
func frame(allocation *engine.Allocation, steps []ledger.Step, height int) []string {
	lines := append(linesOf(capacity(allocation, steps)), "")
	lines = append(append(lines, clip(linesOf(meters(allocation, steps)), height/3)...), "")
	return append(lines, clip(linesOf(stepTable(steps, time.Now())), height-len(lines))...)
}

func linesOf(block string) []string {
	return strings.FieldsFunc(block, func(char rune) bool { return char == '\n' })
}

func clip(lines []string, limit int) []string {
	limit = max(limit, 1)
	if len(lines) <= limit {
		return lines
	}
	return append(lines[:limit-1:limit-1], fmt.Sprintf("... and %d more", len(lines)-limit+1))
}

func meters(allocation *engine.Allocation, steps []ledger.Step) string {
	var rows [][]string
	for index, free := range ledger.Free(allocation, held(steps)) {
		node := &allocation.Nodes[index]
		rows = append(rows, append([]string{node.Name}, heldMeters(node, free)...))
	}
	return text.Table(rows)
}

func meter(taken, all int, unit string) string {
	width := min(all, meterWidth)
	filled := (taken*width + all - 1) / max(all, 1)
	return fmt.Sprintf("[%s%s] %d/%d %s", strings.Repeat("#", filled), strings.Repeat(".", width-filled), taken, all, unit)
}

func heldMeters(node *engine.Node, free engine.Holding) []string {
	meters := []string{meter(node.CPUs.Len()-free.CPUs.Len(), node.CPUs.Len(), "CPUs")}
	if !node.GPUs.Empty() {
		meters = append(meters, meter(node.GPUs.Len()-free.GPUs.Len(), node.GPUs.Len(), "GPUs"))
	}
	return meters
}
