package job

// This file finds a job whose tasks agents run.

import (
	"glaunch/launcher/internal/agent/client"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/statedir"
)

// join takes the job from its node table.
func (s search) join(agents *client.Client, table *protocol.NodeTable) error {
	s.Agents, s.Site, s.StateDir = agents, table.Site, ""
	s.Allocation, s.Health = s.Agents.Allocation()
	if table.Ledger.Name != s.Here || table.Ledger.Mounts != protocol.Mounts() { // this process cannot open the file
		return nil
	}
	s.StateDir = table.Ledger.StateDir
	if s.reach != Look {
		_ = statedir.Folder(s.StateDir).Restore() // without a folder, the ledger is reached through the agent that has it open
	}
	return nil
}

// guess serves those who only look at a job that has no agents now.
func (s search) guess(config protocol.CoordinatorConfig) error {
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
