// Package agent runs steps on a job's nodes: the daemon on each, and a launcher's way to it.
package agent

// This file is the roster, which the coordinator keeps and every agent passes on.

import (
	"fmt"
	"os"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/sys/wire"
)

// Roster is all that a launcher needs to know of a job.
type Roster struct {
	Secret   wire.Secret
	Home     Home
	Job      engine.Allocation // without nodes
	Site     slurm.Site
	Members  []Member
	Hardware []engine.Node // without names, shared by alike members
}

// Home is where the job's ledger is. It never moves.
type Home struct {
	Host     string // a member, or the host of salloc
	StateDir string
	Mounts   string // the mount namespace in which StateDir is that folder
}

// Mounts names this process's mount namespace.
func Mounts() string {
	name, _ := os.Readlink("/proc/self/ns/mnt")
	return name
}

// Member is one node's agent.
type Member struct {
	Name     string
	Status   Status
	Address  string // from another node
	Socket   string // from its own; no two agents have the same
	Hardware int    // -1 until an agent has looked at the node
	Trouble  string // why it is Down
	// CancelledSocket is that of the node's last agent whose Slurm step someone cancelled.
	CancelledSocket string
}

// Status is whether an agent takes steps.
type Status int

// What the coordinator knows of an agent.
const (
	Absent Status = iota // it has ended or is ending, and the next query starts another
	Starting
	Up
	Down // its node does not answer, or no agent would start there
	Left // its node is no longer in the job
)

// Usable tells whether steps may be placed on the node.
func (m *Member) Usable() bool { return m.Status < Down && m.Hardware >= 0 }

// Query asks for the roster.
type Query struct {
	// Lost are agents that the asker could not use. The answer waits until each has a successor, or is Down.
	Lost []Loss
}

// Loss is one such agent.
type Loss struct {
	Node, Socket string
	Silent       bool // its machine did not answer
}

// Directory answers queries: a coordinator, or a way to one.
type Directory func(Query) (*Roster, error)

// Unusable lists the nodes on which no step may be placed.
func (r *Roster) Unusable() (names []string) {
	for index := range r.Members {
		if !r.Members[index].Usable() {
			names = append(names, r.Members[index].Name)
		}
	}
	return names
}

// Allocation returns the job without those nodes.
func (r *Roster) Allocation() (engine.Allocation, error) {
	job := r.Job
	job.Nodes = make([]engine.Node, 0, len(r.Members))
	var down []string
	var trouble string
	for index := range r.Members {
		if member := &r.Members[index]; member.Usable() {
			job.Nodes = append(job.Nodes, r.Hardware[member.Hardware])
			job.Nodes[len(job.Nodes)-1].Name = member.Name
		} else if member.Status != Left {
			down, trouble = append(down, member.Name), member.Trouble
		}
	}
	if len(job.Nodes) == 0 {
		return job, fmt.Errorf("no node of %s can be used: %s", job.Name, trouble)
	}
	if len(down) > 0 {
		job.Name += fmt.Sprintf(" (without unreachable %s: %s)", hostlist.Compress(down), trouble)
	}
	return job, nil
}
