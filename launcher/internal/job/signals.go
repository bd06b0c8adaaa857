package job

// This file brings the job's signals to the tasks of a one-node Slurm job, which are forked from the script.

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/agent"
	share "glaunch/launcher/internal/node"
)

// StepIsLong is called once a step has run for a second. Slurm signals only its own steps,
// so a one-node job now gets an agent too, whose one task is to hear those signals.
func (j *Job) StepIsLong() {
	if j.Kind != Slurm || j.agents != nil {
		return
	}
	j.isLong.Store(true)
	go agent.Volunteer(j.StateDir, j.host.Supervisor, j.slurmCharter)
}

// NoteSignal is told of each signal that the launcher itself gets.
func (j *Job) NoteSignal(number syscall.Signal) {
	if number == unix.SIGTERM {
		j.signalled.Store(true)
	}
}

// termFilter spares tasks a second SIGTERM at sites where Slurm sends it to every process of the script.
type termFilter struct {
	share.Handle
	job      *Job
	killWait time.Duration
}

func (f *termFilter) Send(order share.Order) {
	if order.Kind != share.Terminate || order.Signal != unix.SIGTERM || !f.job.isLong.Load() {
		f.Handle.Send(order)
		return
	}
	time.AfterFunc(agent.TermSpread, func() {
		if f.job.signalled.Load() && agent.TerminatedEveryone(f.job.StateDir) {
			time.AfterFunc(f.killWait, func() { f.Handle.Send(share.Order{Kind: share.Kill}) })
		} else {
			f.Handle.Send(order)
		}
	})
}
