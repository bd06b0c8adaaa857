package job

// This file finds a job whose tasks agents run.

import (
	"context"

	"glaunch/engine"
	"glaunch/launcher/internal/agent"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/slurm"
)

// markedByNode is the ledger of a launcher whose parent step, if any, carries a mark of this node alone.
type markedByNode struct {
	ledger.Ledger
	node string
}

func (u markedByNode) Book(ctx context.Context, step ledger.BookingRequest, waiting func(string)) (ledger.Booking, error) {
	step.ParentKey = agent.NodeMark(step.ParentKey, u.node)
	return u.Ledger.Book(ctx, step, waiting)
}

func (j *Job) charter(job engine.Allocation, shares []slurm.NodeAllocation) agent.Charter {
	return agent.Charter{StateDir: j.StateDir, Scope: j.scope, Here: j.Here, Job: job, Site: j.Site, Shares: shares}
}

func (j *Job) liveRoster() *agent.Roster {
	if j.roster == nil && j.trustsState() {
		j.roster, _ = agent.ReadRoster(j.StateDir) // opening the job reports a broken one
	}
	return j.roster
}

func (j *Job) discoverAgents(charter func() (agent.Charter, error)) (err error) {
	switch {
	case j.purpose == launching:
		j.agents, err = agent.Summon(j.StateDir, j.host.Supervisor, charter)
	case j.trustsState():
		j.agents, err = agent.Find(j.StateDir)
	}
	if err != nil {
		return err
	}
	if j.agents == nil {
		return j.guessNodes(charter)
	}
	roster := j.agents.Roster()
	j.Site = roster.Site
	if j.Allocation, err = roster.Allocation(); err != nil || roster.Home == roster.Here {
		return err
	}
	remote, err := j.agents.Ledger()
	j.Ledger, j.Inspector = remote, remote
	return err
}

// guessNodes serves those who only look at a job in which no step has run yet.
func (j *Job) guessNodes(makeCharter func() (agent.Charter, error)) error {
	charter, err := makeCharter()
	if err != nil {
		return err
	}
	like, err := j.thisNode()
	if err != nil {
		return err
	}
	j.Site, j.Allocation = charter.Site, charter.Job
	for _, share := range charter.Shares {
		node := share.Apply(like)
		if share.Node != j.Here {
			node = share.Guess(like)
		}
		j.Allocation.Nodes = append(j.Allocation.Nodes, node)
	}
	return nil
}
