package protocol

// This file is the node table. The coordinator alone changes it; everybody else has a copy of some generation.

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/sys/wire"
)

// NodeTable is all that a launcher needs to know of a job.
type NodeTable struct {
	// Generation rises with every change. It begins at the coordinator's time of start, so a successor's is higher.
	Generation uint64
	Credential wire.Credential // for calling the agents. It has its private key only on a local link
	Suspended  bool            // Slurm has stopped the job, so its agents are not expected to answer
	Ledger     LedgerHost
	Job        engine.Allocation // without nodes
	Site       slurm.Site
	Members    []Member
	Hardware   []engine.Node // without names, shared by alike members
}

// LedgerHost is where the job's ledger is. It never moves.
type LedgerHost struct {
	Name     string // a member, or the host of salloc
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
	Address  string       // from another node
	Socket   string       // from its own; no two agents have the same
	Session  wire.Session // for links to Address
	Hardware int          // -1 until an agent has looked at the node
	Trouble  string       // why it is Silent or Down
	// CancelledSocket is that of the node's last agent whose Slurm step someone cancelled.
	CancelledSocket string
}

// Status is whether an agent takes steps.
type Status int

// What the coordinator knows of an agent.
const (
	Absent Status = iota // it has ended or is ending, and the next request for the table starts another
	Starting
	Up
	Silent // it does not answer just now. Steps avoid it if they can, and otherwise wait
	Down   // it has been silent for too long, or no agent would start there
	Left   // its node is no longer in the job
)

func (s Status) String() string {
	return [...]string{"absent", "starting", "up", "silent", "down", "left"}[s]
}

// Usable tells whether steps may be placed on the node.
func (m *Member) Usable() bool { return m.Status < Down && m.Hardware >= 0 }

// TableRequest asks for the node table.
type TableRequest struct {
	// Lost are agents that the caller could not use. The reply waits until each has a successor, or is Down.
	Lost []Loss
	// PublicKey is to have a certificate in the table. Without it, the caller gets the credential of the local daemon.
	PublicKey []byte
	Hosts     []slurm.NodeAllocation // that a job over ssh is to have, beside those that it has
}

// Loss is one such agent.
type Loss struct {
	Node, Socket string
	Silent       bool // it did not answer
}

func (l Loss) String() string {
	if l.Silent {
		return fmt.Sprintf("the agent on %s has not answered", l.Node)
	}
	return fmt.Sprintf("the agent on %s has ended", l.Node)
}

// TableSource answers such requests: a coordinator, or a way to one. Without a coordinator it returns nil.
type TableSource func(TableRequest) (*NodeTable, error)

// Health is the part of the table that the ledger needs.
type Health struct {
	Generation uint64
	Down       []string // sorted: the nodes on which no step may be placed
	Silent     []string // sorted: those that are better avoided
	Trouble    string   // of one that is down
	Left       []string // those of Down that are no longer in the job
}

// IsDown tells whether no step may be placed on a node.
func (h *Health) IsDown(node string) bool {
	_, found := slices.BinarySearch(h.Down, node)
	return found
}

// IsOut tells whether a node is down or silent.
func (h *Health) IsOut(node string) bool {
	_, silent := slices.BinarySearch(h.Silent, node)
	return silent || h.IsDown(node)
}

// Health lists the nodes that cannot be used.
func (t *NodeTable) Health() Health {
	health := Health{Generation: t.Generation}
	for index := range t.Members {
		if member := &t.Members[index]; !member.Usable() {
			health.Down, health.Trouble = append(health.Down, member.Name), max(health.Trouble, member.Trouble)
		} else if member.Status == Silent && !t.Suspended {
			health.Silent = append(health.Silent, member.Name)
		}
		if t.Members[index].Status == Left {
			health.Left = append(health.Left, t.Members[index].Name)
		}
	}
	slices.Sort(health.Down)
	slices.Sort(health.Silent)
	return health
}

// Allocation keeps the nodes that are down, so that a step's size does not depend on their health.
// So it does those that have left, while the caller believes that the job has more nodes than remain.
// One that no agent has looked at counts as being like the first that one has.
func (t *NodeTable) Allocation(believed int) engine.Allocation {
	job, keepsAll := t.Job, believed > len(t.Members)-len(t.Health().Left)
	job.Nodes = make([]engine.Node, 0, len(t.Members))
	for index := range t.Members {
		if member := &t.Members[index]; member.Status != Left || keepsAll {
			job.Nodes = append(job.Nodes, t.Hardware[max(member.Hardware, 0)])
			job.Nodes[len(job.Nodes)-1].Name = member.Name
		}
	}
	return job
}

// Has tells whether any member has a status.
func (t *NodeTable) Has(status Status) bool {
	return slices.ContainsFunc(t.Members, func(m Member) bool { return m.Status == status })
}

// For keeps the private key off a link to another machine.
func (source TableSource) For(link *wire.Link) TableSource {
	return func(request TableRequest) (*NodeTable, error) {
		if request.PublicKey == nil && !link.IsLocal() {
			return nil, errors.New("a caller on another machine needs a key of its own")
		}
		return source(request)
	}
}
