package job

// This file finds a job whose tasks agents run.

import (
	"glaunch/launcher/internal/agent"
	"glaunch/launcher/internal/agent/coordinator"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/sys/statedir"
)

// join takes the job from its roster.
func (s search) join(roster *agent.Roster, directory agent.Directory) (err error) {
	s.Agents, s.Site, s.StateDir = agent.ClientOf(roster, directory, s.Here), roster.Site, ""
	if s.Allocation, err = s.Agents.Allocation(); err != nil || !s.Agents.SeesLedger() {
		return err
	}
	s.StateDir = roster.Home.StateDir
	if s.reach == Look {
		return nil
	}
	return statedir.Folder(s.StateDir).Restore()
}

// guess serves those who only look at a job that has no agents now.
func (s search) guess(config coordinator.Config) error {
	like, err := s.thisNode()
	if err != nil {
		return err
	}
	s.Site, s.Allocation = config.Facts.Site, config.Job
	places := slurm.ReadGRESConf(s.env)
	for _, allocated := range config.Facts.Nodes {
		allocated = places.Complete(allocated)
		node := allocated.Guess(like)
		if allocated.Node == s.Here && s.env.Get("SLURM_STEP_ID") == "" { // only the script sees all of its node
			node = allocated.Apply(like)
		}
		s.Allocation.Nodes = append(s.Allocation.Nodes, node)
	}
	return nil
}
