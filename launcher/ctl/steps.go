package ctl

// This file is `glaunchctl steps`.

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/sys/text"
)

const maxHoldersShown = 4

func stepsCommand(attach attacher) *cli.Command {
	return &cli.Command{
		Name: "steps", Usage: "list the running and waiting steps, and what is free",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "json", Usage: "print an array with an object for each step", DisableDefaultText: true},
			&cli.BoolFlag{Name: "watch", Aliases: []string{"w"}, Usage: "show the job live, until interrupted", DisableDefaultText: true},
			&cli.Float64Flag{Name: "interval", Value: 1, Usage: "`SECONDS` between two updates of --watch"},
		},
		Before: checkStepsOptions,
		Action: func(c *cli.Context) error {
			job, err := attach()
			if err != nil {
				return err
			}
			if c.Bool("watch") {
				return watch(c.Context, job, newScreen(c.App.Writer), time.Duration(c.Float64("interval")*float64(time.Second)))
			}
			return listSteps(c, job)
		},
	}
}

func checkStepsOptions(c *cli.Context) error {
	switch interval := c.Float64("interval"); {
	case c.Bool("json") && c.Bool("watch"):
		return errors.New("--json prints the steps once, so it does not go with --watch; leave one out")
	case c.IsSet("interval") && !c.Bool("watch"):
		return errors.New("--interval needs --watch")
	case interval >= 0.05 && interval <= 3600:
		return noArguments(c)
	}
	return errors.New("--interval must be from 0.05 to 3600 seconds")
}

func listSteps(c *cli.Context, job attached) error {
	steps, err := job.board.Steps()
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return writeJSON(c.App.Writer, stepObjects(steps))
	}
	_, err = io.WriteString(c.App.Writer, stepTable(steps, time.Now())+capacity(&job.allocation, steps))
	return err
}

func stepTable(steps []ledger.Step, now time.Time) string {
	if len(steps) == 0 {
		return ""
	}
	rows := [][]string{{"STEP", "STATE", "TIME", "NODES", "CPUS", "GPUS", "MEMORY", "WAITS FOR", "NAME", "COMMAND"}}
	for index := range steps {
		rows = append(rows, stepRow(&steps[index], now))
	}
	return text.Table(rows)
}

func stepRow(step *ledger.Step, now time.Time) []string {
	id, state, since, nodes := strconv.Itoa(step.ID), string(step.State), step.Started, nodeList(step.Holdings)
	switch {
	case step.State == ledger.Pending:
		id = text.Nothing
	case step.State != ledger.Running:
	case step.Slurm != nil:
		state, nodes = fmt.Sprintf("handed over (Slurm's %d)", step.Slurm.ID), step.Slurm.Nodes
	case step.HandedOver:
		state = "handed over"
	case step.Overlap:
		state = "overlap"
	}
	if since.IsZero() {
		since = step.Submitted
	}
	_, _, memoryMB := ledger.Totals(step.Holdings)
	return []string{
		id, state, text.Clock(now.Sub(since)), cmp.Or(nodes, text.Nothing),
		units(step, func(h engine.Holding) idset.Set { return h.CPUs }),
		units(step, func(h engine.Holding) idset.Set { return h.GPUs }),
		text.Memory(memoryMB << 10), waitsFor(step), step.Name, text.CommandLine(step.Command),
	}
}

// units counts a step's CPUs or GPUs, and names them if it has the same ones on all its nodes.
func units(step *ledger.Step, of func(engine.Holding) idset.Set) string {
	count, named := 0, step.State != ledger.Waiting
	for _, holding := range step.Holdings {
		count += of(holding).Len()
		named = named && of(holding).Equal(of(step.Holdings[0]))
	}
	switch {
	case count == 0:
		return text.Nothing
	case named:
		return fmt.Sprintf("%d (%s)", count, of(step.Holdings[0]))
	}
	return strconv.Itoa(count)
}

func waitsFor(step *ledger.Step) string {
	switch {
	case step.State == ledger.Pending:
		return "room for " + text.Count(step.Items, "item")
	case step.State != ledger.Waiting:
		return text.Nothing
	case len(step.WaitsFor) == 0:
		return "its turn"
	}
	var ids []string
	for _, id := range step.WaitsFor[:min(len(step.WaitsFor), maxHoldersShown)] {
		ids = append(ids, strconv.Itoa(id))
	}
	if len(step.WaitsFor) > maxHoldersShown {
		ids = append(ids, "...")
	}
	return strings.Join(ids, ",")
}

func nodeList(holdings []engine.Holding) string {
	var names []string
	for _, holding := range holdings {
		names = append(names, holding.Node)
	}
	return hostlist.Compress(names)
}

// capacity reads as "job 4711: 2 running, 1 waiting; free: 3 of 8 CPUs, 1 of 2 GPUs, 200 of 400 MB".
func capacity(allocation *engine.Allocation, steps []ledger.Step) string {
	running, waiting := 0, 0
	for index := range steps {
		switch steps[index].State {
		case ledger.Pending: // no step itself
		case ledger.Waiting:
			waiting++
		default:
			running++
		}
	}
	cpus, gpus, memoryMB := ledger.Totals(ledger.Free(allocation, nil))
	freeCPUs, freeGPUs, freeMB := ledger.Totals(ledger.Free(allocation, held(steps)))
	line := fmt.Sprintf("%s: %d running, %d waiting; free: %d of %s", text.Printable(allocation.Name), running, waiting, freeCPUs, text.Count(cpus, "CPU"))
	if gpus > 0 {
		line += fmt.Sprintf(", %d of %s", freeGPUs, text.Count(gpus, "GPU"))
	}
	if memoryMB > 0 {
		line += fmt.Sprintf(", %d of %d MB", freeMB, memoryMB)
	}
	return line + "\n"
}

func held(steps []ledger.Step) (holdings []engine.Holding) {
	for index := range steps {
		if step := &steps[index]; step.State != ledger.Waiting && !step.Overlap {
			holdings = append(holdings, step.Holdings...)
		}
	}
	return holdings
}

type stepObject struct {
	Step      int          `json:"step"`
	State     ledger.State `json:"state"`
	Name      string       `json:"name"`
	Command   []string     `json:"command"`
	PID       int          `json:"pid"`
	Tasks     int          `json:"tasks,omitzero"`
	Overlap   bool         `json:"overlap"`
	Nodes     []nodeObject `json:"nodes"`
	WaitsFor  []int        `json:"waits_for"`
	Submitted time.Time    `json:"submitted"`
	Started   time.Time    `json:"started,omitzero"`

	HandedOver bool `json:"handed_over,omitzero"`
	SlurmStep  *int `json:"slurm_step,omitzero"`
	Lease      bool `json:"lease,omitzero"`
	Items      int  `json:"items,omitzero"`
}

type nodeObject struct {
	Name     string    `json:"name"`
	CPUs     idset.Set `json:"cpus"`
	GPUs     idset.Set `json:"gpus"`
	MemoryMB int64     `json:"memory_mb"`
}

func stepObjects(steps []ledger.Step) (objects []stepObject) {
	for _, step := range steps {
		object := stepObject{
			Step: step.ID, State: step.State, Name: step.Name, Command: neverNull(step.Command), PID: step.PID, Tasks: step.Tasks,
			Overlap: step.Overlap, WaitsFor: neverNull(step.WaitsFor), Submitted: step.Submitted.UTC(), Started: step.Started.UTC(),
			HandedOver: step.HandedOver, Lease: step.Lease, Items: step.Items, Nodes: []nodeObject{},
		}
		if step.Slurm != nil {
			object.SlurmStep = &step.Slurm.ID
		}
		for _, holding := range step.Holdings {
			object.Nodes = append(object.Nodes, nodeObject{holding.Node, holding.CPUs, holding.GPUs, holding.MemoryMB})
		}
		objects = append(objects, object)
	}
	return objects
}
