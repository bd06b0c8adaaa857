package standin

// This file reads and signals the steps of the job that this process is in.

import (
	"errors"
	"slices"
	"time"

	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/inspect/diagnosis"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/protocol"
)

// request is what a stand-in wants of a job: its steps, or else a signal for some of them.
type request struct {
	Ended    bool          // give the history too
	Measured bool          // with the running steps' ranks
	Patience time.Duration // wait this long for the job to have no steps
	Signal   protocol.Signal
	Targets  []int
}

type reply struct {
	NoSteps bool // glaunch has run nothing there
	Busy    bool // some step runs or waits
	Running []*step
	Notes   []string
	Failure string
	history history.Files
}

const ledgerPause = 50 * time.Millisecond

// opener opens the ledger of the job that this process is in.
type opener func() (ledger.Inspector, diagnosis.Prober, error)

func ownLedger(client slurm.Client) opener {
	return func() (ledger.Inspector, diagnosis.Prober, error) {
		found, err := job.Find(client.Env, client.Supervisor, job.Peek)
		if err != nil {
			return nil, nil, err
		}
		books, err := found.OpenLedger()
		return ledger.WithItems(books, found.CallNode), found.Probe, err
	}
}

func serve(open opener, r request) (answer reply) {
	books, ask, err := open()
	switch {
	case errors.Is(err, job.ErrNoSteps):
		return reply{NoSteps: true}
	case err == nil && r.Signal.Number != 0:
		for _, id := range r.Targets {
			err = errors.Join(err, books.Signal(id, r.Signal))
		}
	case err == nil:
		answer, err = readSteps(books, ask, r)
	}
	if err != nil {
		answer.Failure = err.Error()
	}
	return answer
}

// readSteps opens the history last, so that a step that ends meanwhile is not missed.
func readSteps(books ledger.Inspector, ask diagnosis.Prober, r request) (answer reply, err error) {
	current, err := books.Steps()
	for end := time.Now().Add(r.Patience); err == nil && len(current) > 0 && time.Now().Before(end); {
		time.Sleep(ledgerPause)
		current, err = books.Steps()
	}
	if err != nil {
		return answer, err
	}
	answer.Busy = len(current) > 0
	current = slices.DeleteFunc(current, func(s ledger.Step) bool {
		return s.State == ledger.Waiting || s.Started.IsZero() || s.Lease || s.HandedOver && s.Slurm == nil
	})
	for index := range current {
		answer.Running = append(answer.Running, fromLedger(&current[index]))
	}
	if r.Measured {
		answer.Notes = measure(ask, current, answer.Running)
	}
	if r.Ended {
		answer.history, err = books.History()
	}
	return answer, err
}

func fromLedger(from *ledger.Step) *step {
	s := newStep(&history.Record{
		Step: from.ID, Name: from.Name, Command: from.Command, Nodes: hostlist.Compress(nodesOf(from)), Tasks: from.Tasks,
		Started: from.Started, HandedOver: from.HandedOver, TimeLimitSeconds: from.TimeLimit.Seconds(), Running: true,
	})
	s.PID = from.PID
	s.CPUs, s.GPUs, s.MemoryMB = ledger.Totals(from.Holdings)
	if as := from.Slurm; as != nil {
		s.SlurmStep, s.Nodes, s.Tasks, s.CPUs, s.SeesSlurmID = &as.ID, as.Nodes, as.Tasks, as.CPUs, !as.Renumbered
	}
	return s
}

func nodesOf(s *ledger.Step) (names []string) {
	for _, holding := range s.Holdings {
		names = append(names, holding.Node)
	}
	return names
}

// measure gives each running step its ranks. current and steps are in the same order.
func measure(ask diagnosis.Prober, current []ledger.Step, steps []*step) (notes []string) {
	wanted := make([]diagnosis.Step, len(current))
	for index := range current {
		if s := &current[index]; !s.HandedOver {
			wanted[index] = diagnosis.Step{ID: s.ID, Key: s.Key, Tasks: s.Tasks, Nodes: nodesOf(s)}
		}
	}
	survey := diagnosis.Look(ask, wanted, probe.Request{Peaks: true})
	for _, r := range survey.Ranks {
		steps[r.Step].Ranks = append(steps[r.Step].Ranks, rank{r.Number, r.PID, r.Node, r.CPUTime, r.MemoryKB, r.PeakMemoryKB})
	}
	return survey.Notes
}
