package job

// This file finds a Slurm job, and asks the controller about it only once.

import (
	"os"

	"glaunch/engine"
	"glaunch/launcher/internal/slurm"
	"glaunch/launcher/internal/statedir"
	"glaunch/launcher/internal/wire"
)

const factsFile = "/slurm"

func (j *Job) discoverSlurm() error {
	j.ID, j.Here = j.env.JobID(), j.env.NodeName()
	// The node's name keeps nodes apart under a GLAUNCH_STATE_DIR that they share.
	if err := j.enter("job-" + j.env.Run() + "." + j.Here); err != nil {
		return err
	}
	return j.discoverOneNode()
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
			if err := replaceFile(j.StateDir+oneNodeFile, seen.encode()); err != nil {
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
	own, _ := facts.ShareOf(j.Here)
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
	lock, err := lockFile(j.StateDir+factsFile+".lock", exclusive)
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
	return facts, replaceFile(j.StateDir+factsFile, wire.Encode(nil, &facts))
}

func (j *Job) readFacts(facts *slurm.Facts) bool {
	*facts = slurm.Facts{}
	return wire.Decode(j.readState(factsFile), facts) == nil
}

// readState returns nothing for a file that is missing, or in a folder that is not to be trusted.
func (j *Job) readState(name string) []byte {
	if j.purpose == inspecting && statedir.Check(j.StateDir) != nil {
		return nil
	}
	data, _ := os.ReadFile(j.StateDir + name)
	return data
}
