// Package agent reaches a job's other nodes. A hub on the script's host starts one agent a node
// and lists them in a roster; launchers read that and dial the agents themselves.
package agent

// This file is the roster, of which every node's state folder has a copy.

import (
	"fmt"
	"os"
	"slices"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/allocation"
	"glaunch/launcher/internal/lockfile"
	"glaunch/launcher/internal/slurm"
	"glaunch/launcher/internal/wire"
)

const rosterFile = "/roster"

// Roster lists a job's agents.
type Roster struct {
	Version  uint64
	Secret   wire.Secret
	Home     string // has the hub and the ledger
	Here     string // has this copy
	Job      engine.Allocation
	Site     slurm.Site
	Members  []Member
	Hardware [][]byte // encoded nodes without their names, shared by alike members
}

// Member is one node's agent.
type Member struct {
	Name      string
	Status    Status
	Addresses []string // to try in order from another node
	Socket    string   // from its own
	Hardware  int
}

// Status is whether an agent takes steps.
type Status int

// What the hub knows of an agent.
const (
	Starting Status = iota
	Up
	Down // its node does not answer, or a new agent did not start there
)

// ReadRoster returns the roster in a state folder, or nil if no hub or agent stands by it.
func ReadRoster(stateDir string) (*Roster, error) {
	data, live := lockfile.ReadLive(stateDir + rosterFile)
	if !live {
		return nil, nil
	}
	var roster Roster
	return &roster, decodeVersioned(data, &roster)
}

// rosterCopy is the roster that this process stands by.
type rosterCopy struct {
	stateDir string
	file     *os.File
}

func (c *rosterCopy) publish(roster Roster, here string) error {
	roster.Here = here
	file, err := lockfile.Publish(c.stateDir+rosterFile, encodeVersioned(&roster))
	if err == nil {
		_ = c.file.Close()
		c.file = file
	}
	return err
}

// withdraw also takes the job's key off the disk, unless a successor's roster is there by now.
func (c *rosterCopy) withdraw() {
	if c.file == nil {
		return
	}
	own, _ := c.file.Stat()
	if current, err := os.Stat(c.stateDir + rosterFile); err == nil && os.SameFile(own, current) {
		_ = os.Remove(c.stateDir + rosterFile)
	}
	_ = c.file.Close()
	c.file = nil
}

func (r *Roster) member(name string) *Member {
	if index := slices.IndexFunc(r.Members, func(m Member) bool { return m.Name == name }); index >= 0 {
		return &r.Members[index]
	}
	return nil
}

func (r *Roster) namesOf(status Status) (names []string) {
	for _, member := range r.Members {
		if member.Status == status {
			names = append(names, member.Name)
		}
	}
	return names
}

// Allocation returns the job without the nodes that are down.
func (r *Roster) Allocation() (engine.Allocation, error) {
	alike := make([]engine.Node, len(r.Hardware))
	for index, encoded := range r.Hardware {
		var err error
		if alike[index], err = allocation.DecodeNode(encoded); err != nil {
			return engine.Allocation{}, err
		}
	}
	job := r.Job
	for _, member := range r.Members {
		if node := alike[member.Hardware]; member.Status != Down {
			node.Name = member.Name
			job.Nodes = append(job.Nodes, node)
		}
	}
	down := hostlist.Compress(r.namesOf(Down))
	if len(job.Nodes) == 0 {
		return job, fmt.Errorf("no node of %s can be reached from %s: %s", job.Name, r.Home, down)
	}
	if down != "" {
		job.Name += " (without unreachable " + down + ")"
	}
	return job, nil
}
