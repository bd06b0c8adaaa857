package ctl

// This file finds the job that glaunchctl runs in.

import (
	"errors"
	"slices"
	"sync"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

// supervisor is this process's one. Only a command that needs it makes it.
var supervisor = sync.OnceValue(process.NewSupervisor)

// attachTo starts no agents on a visit, since they would end with its short step.
func attachTo(env slurm.Env, visiting bool) (attached, error) {
	reach := job.Attach
	if visiting {
		reach = job.Peek
	}
	found, err := job.Find(env, supervisor(), reach)
	if errors.Is(err, job.ErrNoSteps) {
		if found, err = job.Find(env, supervisor(), job.Look); err != nil {
			return attached{}, err
		}
		return attached{id: found.ID, allocation: found.Allocation, board: noSteps{}}.withProbe(env, found), nil
	} else if err != nil {
		return attached{}, err
	}
	books, err := found.OpenLedger()
	if err != nil {
		return attached{}, err
	}
	return attached{id: found.ID, allocation: found.Usable(), board: books, callNode: found.CallNode, rehearsal: found.Rehearsed}.withProbe(env, found), nil
}

func (a attached) withProbe(env slurm.Env, found *job.Job) attached {
	a.probe = found.Probe
	if found.InSlurm {
		a.plainSrun = newPlainSrun(env, found)
		a.probe = a.plainSrun.probe
	}
	return a
}

// stepsToProbe asks Slurm for its own steps only if the ledger has none that is wanted.
func (a *attached) stepsToProbe(isWanted func(ledger.Step) bool) ([]ledger.Step, error) {
	steps, err := a.withItems().Steps()
	if err != nil || a.plainSrun == nil || slices.ContainsFunc(steps, isWanted) {
		return steps, err
	}
	plain, err := a.plainSrun.steps()
	for _, next := range plain {
		if !slices.ContainsFunc(steps, func(booked ledger.Step) bool { return booked.Slurm != nil && booked.Slurm.ID == next.ID }) {
			steps = append(steps, next)
		}
	}
	return steps, err
}

// withItems has the items that run in farms' leases as steps.
func (a *attached) withItems() ledger.Inspector { return ledger.WithItems(a.board, a.callNode) }

// noSteps stands for the ledger of a job that has none yet.
type noSteps struct{}

func (noSteps) Steps() ([]ledger.Step, error)     { return nil, nil }
func (noSteps) History() (history.Files, error)   { return nil, nil }
func (noSteps) Signal(int, protocol.Signal) error { return job.ErrNoSteps }
