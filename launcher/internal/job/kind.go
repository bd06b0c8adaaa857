package job

// This file has all that depends on the kind of a job, once it has been found. No other package knows the kinds.

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
)

const (
	clusterVariable  = "GLAUNCH_CLUSTER"
	hostFileVariable = "GLAUNCH_HOSTFILE"
)

// kind is where a job's nodes come from.
type kind int

const (
	thisMachine kind = iota
	rehearsal        // GLAUNCH_CLUSTER, with this machine playing every node
	slurmJob
	hostFile // GLAUNCH_HOSTFILE, over ssh
)

func kindOf(env slurm.Env) kind {
	switch {
	case env.Get(clusterVariable) != "":
		return rehearsal
	case env.JobID() != "":
		return slurmJob
	case env.Get(hostFileVariable) != "":
		return hostFile
	}
	return thisMachine
}

// IsOutside tells whether the environment names no job, so that there is only this machine.
func IsOutside(env slurm.Env) bool { return kindOf(env) == thisMachine }

// CheckSrun says why the real srun cannot start a step in the job that the environment names, if it cannot.
func CheckSrun(env slurm.Env) error {
	switch kindOf(env) {
	case slurmJob:
		return nil
	case rehearsal:
		return errors.New("a rehearsal has no Slurm to hand the step to")
	}
	return errors.New("this is no Slurm job; run it under sbatch or salloc")
}

// CheckAllocationOptions keeps a command meant for a cluster from computing on a login node.
func (j *Job) CheckAllocationOptions(given []string) error {
	if len(given) == 0 || j.InSlurm || j.Rehearsed {
		return nil
	}
	return fmt.Errorf("%s asks for an allocation, but glaunch only runs steps inside one and this is no Slurm job; "+
		"use sbatch or salloc, or leave it out to run right here", strings.Join(given, ", "))
}

// End returns when the job will end, or zero if that is not known.
func (j *Job) End() time.Time {
	if !j.InSlurm {
		return slurm.JobEnd(j.env, nil, j.ID)
	}
	return slurm.JobEnd(j.env, j.supervisor, j.ID)
}

// FollowSignals passes on the job's signals in the background, if it has any. lag is how much sooner a task can get one.
func (j *Job) FollowSignals(deliver func(protocol.Signal)) (lag time.Duration) {
	if !j.InSlurm || j.Agents == nil {
		return 0
	}
	go j.followSignals(deliver)
	return 100 * time.Millisecond
}

// followSignals moves on to the next node whenever an agent ends. It stops at SIGTERM, after which no agent is to be started.
func (j *Job) followSignals(deliver func(protocol.Signal)) {
	nodes, ending := j.Allocation.Nodes, false
	first := max(slices.IndexFunc(nodes, func(n engine.Node) bool { return n.Name == j.Here }), 0)
	for at := first; !ending; at++ {
		j.Agents.FollowSignals(nodes[at%len(nodes)].Name, func(signal protocol.Signal) {
			ending = ending || signal.Ends()
			deliver(signal)
		})
		time.Sleep(time.Second)
	}
}

// MayHaveAgents tells whether Find could have to wait for other processes.
func MayHaveAgents(env slurm.Env) bool { return kindOf(env) == slurmJob || kindOf(env) == hostFile }
