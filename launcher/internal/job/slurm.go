package job

// This file finds a Slurm job: through its agents, and only if this host has none through the controller.

import (
	"errors"
	"strconv"
	"sync"

	"glaunch/engine"
	"glaunch/launcher/internal/agent/client"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/statedir"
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
	table, err := client.Lookup(f.scope(), s.Here)(protocol.TableRequest{})
	if table == nil && err == nil {
		if s.reach < Attach {
			return f.findWithoutAgents()
		}
		table, err = client.Ensure(f.scope(), s.Here, s.supervisor, f.configureUnlessDirect)(protocol.TableRequest{})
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
	source := client.Ensure(f.scope(), s.Here, s.supervisor, f.configureAnew)
	return s.join(client.New(table, source, s.Here, client.Seen{Nodes: s.env.Number("SLURM_JOB_NUM_NODES")}), table)
}

func (f slurmSearch) scope() string { return "job-" + f.leader }

func (f slurmSearch) folder(run slurm.Run) statedir.Run {
	return statedir.Run{Base: statedir.Base(f.env), Name: f.scope() + "." + strconv.Itoa(run.Restarts), Stamp: run.Submitted}
}

func (f slurmSearch) describe(facts slurm.Facts) protocol.CoordinatorConfig {
	return protocol.CoordinatorConfig{
		Scope: f.scope(), Here: f.Here, Run: f.folder(facts.Run), Facts: facts,
		Keeping: protocol.Keeping{Folder: string(history.FolderOf(f.env.Get)), Run: facts.Run},
		Job: engine.Allocation{
			Name: "job " + f.ID, ThreadsPerCore: facts.ThreadsPerCore, EnforceBinding: facts.EnforceBinding, Defaults: facts.Site.Placement,
		},
	}
}

func (f slurmSearch) configure(facts slurm.Facts, err error) (protocol.CoordinatorConfig, error) {
	config := f.describe(facts)
	switch {
	case err != nil:
	case facts.Leader != f.leader:
		err = otherLeaderError{facts.Leader}
	case facts.Over:
		err = protocol.JobIsOver(config.Job.Name)
	default:
		config.Srun, err = slurm.FindSrun(f.env)
	}
	return config, err
}

func (f slurmSearch) configureUnlessDirect() (protocol.CoordinatorConfig, error) {
	if f.recallDirect() {
		return protocol.CoordinatorConfig{}, errDirect
	}
	return f.configure(f.facts())
}

// configureAnew is for a launcher that outlives the coordinator, since the job may have changed.
func (f slurmSearch) configureAnew() (protocol.CoordinatorConfig, error) {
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
	dir, stale := config.Run.Path(f.Here), config.Run.IsStale(f.Here)
	if hasLedger := !stale && (statedir.Folder(dir).LedgerHost() == f.Here || hasForked(dir)); !hasLedger && f.reach != Look {
		return ErrNoSteps
	}
	f.StateDir = dir
	if stale {
		f.StateDir += ".unused"
	}
	return f.guess(config)
}
