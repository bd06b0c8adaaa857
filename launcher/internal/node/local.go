package node

import (
	"context"

	"glaunch/engine"
	"glaunch/launcher/internal/sys/process"
)

// Local is a job whose every node this process plays: this machine, or a rehearsal.
type Local struct {
	Runner *Runner
	Job    engine.Allocation
}

// Allocation returns the job.
func (l *Local) Allocation() (engine.Allocation, error) { return l.Job, nil }

// Prepare readies all of a step's nodes, or none.
func (l *Local) Prepare(_ context.Context, step *Step, parts []Part, report func(int, Report)) ([]Handle, error) {
	handles := make([]Handle, len(parts))
	for index := range parts {
		part := &parts[index]
		tasks, err := l.Runner.Prepare(step, part, &l.Job.Nodes[part.Plan.Index], func(news Report) { report(index, news) })
		if err != nil {
			CallOff(handles)
			return nil, err
		}
		handles[index] = tasks
	}
	return handles, nil
}

// Sweep ends a step's processes.
func (l *Local) Sweep(key process.StepKey, _ []string) error {
	return process.Tracker{Key: key}.Sweep()
}

// CallOff lets go of the nodes that were ready for a step which does not start.
func CallOff(handles []Handle) {
	for _, handle := range handles {
		if handle != nil {
			handle.Send(Order{Kind: Kill})
		}
	}
}
