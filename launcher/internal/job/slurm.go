package job

// This file finds a Slurm job: through its agents, and only if this host has none through the controller.

import (
	"errors"
	"strconv"
	"sync"

	"glaunch/engine"
	"glaunch/launcher/internal/agent"
	"glaunch/launcher/internal/agent/coordinator"
	"glaunch/launcher/internal/cluster/slurm"
)

// slurmSearch asks the controller at most once.
type slurmSearch struct {
	search
	leader string
	facts  func() (slurm.Facts, error)
}

// otherLeaderError says that the environment names only one component of a heterogeneous job.
type otherLeaderError struct{ leader string }

func (e otherLeaderError) Error() string { return "the job is part of job " + e.leader }

func (s search) findSlurm() error {
	s.ID, s.Here = s.env.JobID(), s.env.NodeName()
	err := s.findLeader(s.env.LeaderID())
	if other, ok := errors.AsType[otherLeaderError](err); ok {
		return s.findLeader(other.leader)
	}
	return err
}

func (s search) findLeader(leader string) error {
	f := slurmSearch{s, leader, sync.OnceValues(func() (slurm.Facts, error) { return slurm.Ask(s.env, s.supervisor, leader) })}
	roster, err := agent.Lookup(f.scope(), s.Here, agent.Query{})
	if roster == nil && err == nil {
		if s.reach < Attach {
			return f.findWithoutAgents()
		}
		roster, err = coordinator.EnsureAgents(f.scope(), s.Here, s.supervisor, f.configureUnlessDirect)(agent.Query{})
	}
	switch {
	case errors.Is(err, errDirect):
		return nil
	case errors.As(err, new(otherLeaderError)):
		return err
	case err != nil && s.reach == Attach: // the job may be ending, and its history still wanted
		f.reach = Peek
		if f.findWithoutAgents() == nil {
			return nil
		}
		return f.fallBack(err)
	case err != nil:
		return f.fallBack(err)
	}
	return s.join(roster, coordinator.EnsureAgents(f.scope(), s.Here, s.supervisor, f.configureAnew))
}

func (f slurmSearch) scope() string { return "job-" + f.leader }

func (f slurmSearch) folder(run slurm.Run) agent.Folder {
	return agent.Folder{Base: f.stateBase(), Run: f.scope() + "." + strconv.Itoa(run.Restarts), Stamp: run.Submitted}
}

func (f slurmSearch) describe(facts slurm.Facts) coordinator.Config {
	return coordinator.Config{
		Scope: f.scope(), Here: f.Here, Folder: f.folder(facts.Run), Facts: facts,
		Job: engine.Allocation{
			Name: "job " + f.ID, ThreadsPerCore: facts.ThreadsPerCore, EnforceBinding: facts.EnforceBinding, Defaults: facts.Site.Placement,
		},
	}
}

func (f slurmSearch) configure(facts slurm.Facts, err error) (coordinator.Config, error) {
	config := f.describe(facts)
	switch {
	case err != nil:
	case facts.Leader != f.leader:
		err = otherLeaderError{facts.Leader}
	case facts.Over:
		err = coordinator.Over(config.Job.Name)
	default:
		config.Srun, err = slurm.FindSrun(f.env)
	}
	return config, err
}

func (f slurmSearch) configureUnlessDirect() (coordinator.Config, error) {
	if f.recallDirect() {
		return coordinator.Config{}, errDirect
	}
	return f.configure(f.facts())
}

// configureAnew is for a launcher that outlives the coordinator, since the job may have changed.
func (f slurmSearch) configureAnew() (coordinator.Config, error) {
	return f.configure(slurm.Ask(f.env, f.supervisor, f.leader))
}

// findWithoutAgents uses this host's folder. Only Look takes one that is not known to have the ledger.
func (f slurmSearch) findWithoutAgents() error {
	if f.recallDirect() {
		return nil
	}
	facts, err := f.facts()
	if err != nil {
		return err
	}
	if facts.Leader != f.leader {
		return otherLeaderError{facts.Leader}
	}
	config := f.describe(facts)
	dir, stale := config.Folder.Path(f.Here), config.Folder.IsStale(f.Here)
	if isHome := !stale && (agent.RememberedHome(dir) == f.Here || hasForked(dir)); !isHome && f.reach != Look {
		return ErrNoSteps
	}
	if f.StateDir = dir; stale {
		f.StateDir += ".unused"
	}
	return f.guess(config)
}
