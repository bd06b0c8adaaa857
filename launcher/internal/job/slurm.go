package job

// This file finds a Slurm job, and asks the controller about it only once.

import (
	"os"

	"glaunch/engine"
	"glaunch/launcher/internal/agent"
	"glaunch/launcher/internal/codec"
	"glaunch/launcher/internal/lockfile"
	"glaunch/launcher/internal/slurm"
	"glaunch/launcher/internal/statedir"
)

const factsFile = "/slurm"

func (j *Job) discoverSlurm() error {
	if err := j.enterSlurm(); err != nil {
		return err
	}
	if j.env.IsOnly(j.Here) {
		return j.discoverOneNode()
	}
	facts, err := j.factsUnlessServed()
	if err != nil {
		return err
	}
	if len(facts.Nodes) == 1 && facts.Nodes[0].Node == j.Here {
		return j.discoverOneNode()
	}
	return j.discoverAgents(j.slurmCharter)
}

func (j *Job) enterSlurm() error {
	j.ID, j.Here = j.env.JobID(), j.env.NodeName()
	return j.enterOnNode("job-" + j.env.Run())
}

// factsUnlessServed spares the controller a question from every node that has a nested step.
func (j *Job) factsUnlessServed() (slurm.Facts, error) {
	if roster := j.liveRoster(); roster != nil && (len(roster.Members) > 1 || roster.Members[0].Name != roster.Home) {
		return slurm.Facts{Site: roster.Site}, nil
	}
	return j.facts()
}

func (j *Job) slurmCharter() (agent.Charter, error) {
	facts, err := j.facts()
	if err != nil {
		return agent.Charter{}, err
	}
	charter := j.charter(j.slurmAllocation(facts.Site, facts.ThreadsPerCore), facts.Nodes)
	if charter.Site = facts.Site; j.purpose == launching {
		charter.Srun, err = slurm.FindSrun(j.env)
	}
	return charter, err
}

// discoverOneNode trusts the cache once it holds the whole job. Until then only nested steps use it.
func (j *Job) discoverOneNode() error {
	known, found := j.readOneNode()
	if !found || !known.complete && !j.nested() {
		seen, err := j.lookAtOneNode()
		if err != nil {
			return err
		}
		if j.purpose != inspecting && (!found || seen.complete || seen.size() > known.size()) {
			if err := lockfile.Replace(j.StateDir+oneNodeFile, seen.encode()); err != nil {
				return err
			}
		}
		known = seen
	}
	j.Site, j.Allocation = known.site, j.slurmAllocation(known.site, known.threadsPerCore)
	j.Allocation.Nodes = []engine.Node{known.node}
	return nil
}

func (j *Job) slurmAllocation(site Site, threadsPerCore int) engine.Allocation {
	return engine.Allocation{Name: "job " + j.ID, ThreadsPerCore: threadsPerCore, Defaults: site.Placement}
}

func (j *Job) lookAtOneNode() (oneNode, error) {
	facts, err := j.facts()
	if err != nil {
		return oneNode{}, err
	}
	found, err := j.thisNode()
	if err != nil {
		return oneNode{}, err
	}
	own, _ := facts.Node(j.Here)
	own.Node = j.Here
	return oneNode{own.Apply(found), facts.Site, facts.ThreadsPerCore, facts.Confirmed && own.IsAllOf(found)}, nil
}

// facts asks under a lock, so that launchers that start together ask once.
func (j *Job) facts() (facts slurm.Facts, err error) {
	if j.readFacts(&facts) {
		return facts, nil
	}
	if j.purpose == inspecting {
		return slurm.Ask(j.env)
	}
	lock, err := lockfile.Lock(j.StateDir+factsFile+".lock", lockfile.Exclusive)
	if err != nil {
		return facts, err
	}
	defer func() { _ = lock.Close() }()
	if j.readFacts(&facts) {
		return facts, nil
	}
	if facts, err = slurm.Ask(j.env); err != nil {
		return facts, err
	}
	return facts, lockfile.Replace(j.StateDir+factsFile, codec.Encode(nil, &facts))
}

func (j *Job) readFacts(facts *slurm.Facts) bool {
	*facts = slurm.Facts{}
	return codec.Decode(j.readState(factsFile), facts) == nil
}

// readState returns nothing for a file that is missing, or in a folder that is not to be trusted.
func (j *Job) readState(name string) []byte {
	if !j.trustsState() {
		return nil
	}
	data, _ := os.ReadFile(j.StateDir + name)
	return data
}

func (j *Job) trustsState() bool { return j.purpose != inspecting || statedir.Check(j.StateDir) == nil }
