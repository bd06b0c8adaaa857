package standin

// This file reads and signals the steps of the job that this process is in.

import (
	"errors"
	"slices"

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
	Ended    bool // list those too
	Measured bool // with the running steps' ranks
	Signal   protocol.Signal
	Targets  []int
}

type reply struct {
	NoSteps bool // glaunch has run nothing there
	Steps   []step
	Notes   []string
	Failure string
}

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

// readSteps reads the history last, so that a step that ends meanwhile is not missed.
func readSteps(books ledger.Inspector, ask diagnosis.Prober, r request) (answer reply, err error) {
	current, err := books.Steps()
	if err != nil {
		return answer, err
	}
	current = slices.DeleteFunc(current, func(s ledger.Step) bool { return s.State == ledger.Pending || s.Lease })
	var records []history.Record
	if r.Ended || slices.ContainsFunc(current, func(s ledger.Step) bool { return s.HandedOver }) { // its id depends on theirs
		if records, err = books.History(); err != nil {
			return answer, err
		}
	}
	for index := range current {
		answer.Steps = append(answer.Steps, fromLedger(&current[index]))
	}
	if r.Measured {
		answer.Notes = measure(ask, current, answer.Steps)
	}
	ended := map[int]bool{}
	for _, record := range records {
		ended[record.Step] = true
	}
	answer.Steps = append(slices.DeleteFunc(answer.Steps, func(s step) bool { return ended[s.Step] }), fromHistory(records)...)
	return answer, nil
}

func fromHistory(records []history.Record) []step {
	steps := make([]step, len(records))
	for index, record := range records {
		steps[index].Record = record
	}
	return steps
}

func fromLedger(from *ledger.Step) step {
	waiting := from.State == ledger.Waiting || from.Started.IsZero() // or its launcher has yet to wake up
	s := step{Running: !waiting, Waiting: waiting, Record: history.Record{
		Step: from.ID, Name: from.Name, Command: from.Command, Nodes: hostlist.Compress(nodesOf(from)), Tasks: from.Tasks,
		Started: from.Started, HandedOver: from.HandedOver, TimeLimitSeconds: from.TimeLimit.Seconds(),
	}}
	s.CPUs, s.GPUs, s.MemoryMB = ledger.Totals(from.Holdings)
	if as := from.Slurm; as != nil {
		s.SlurmStep, s.Nodes, s.Tasks, s.CPUs = &as.ID, as.Nodes, as.Tasks, as.CPUs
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
func measure(ask diagnosis.Prober, current []ledger.Step, steps []step) (notes []string) {
	wanted := make([]diagnosis.Step, len(current))
	for index := range current {
		if s := &current[index]; steps[index].Running && !s.HandedOver {
			wanted[index] = diagnosis.Step{ID: s.ID, Key: s.Key, Tasks: s.Tasks, Nodes: nodesOf(s)}
		}
	}
	survey := diagnosis.Look(ask, wanted, probe.Request{Peaks: true})
	for _, r := range survey.Ranks {
		steps[r.Step].Ranks = append(steps[r.Step].Ranks, rank{r.Number, r.PID, r.Node, r.CPUTime, r.MemoryKB, r.PeakMemoryKB})
	}
	return survey.Notes
}
