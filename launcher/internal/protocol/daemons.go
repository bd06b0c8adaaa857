package protocol

// This file is how a coordinator and its agents are started, and what they say to each other.

import (
	"encoding/base64"
	"fmt"
	"io"
	"strings"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/statedir"
)

// The first arguments that make glaunch a daemon.
const (
	CoordinatorMode = "--glaunch-coordinator"
	ShimMode        = "--glaunch-shim"
	AgentMode       = "--glaunch-agent"
)

// CoordinatorConfig reaches a new coordinator on its standard input.
type CoordinatorConfig struct {
	Scope   string // names the job in rendezvous sockets
	Here    string
	Run     statedir.Run
	Job     engine.Allocation // without nodes
	Facts   slurm.Facts
	Keeping Keeping
	Srun    string   // the real one; or else
	SSH     []string // the command before the host's name
	Shell   int      // with SSH, the process whose end ends the job
}

// Keeping says where the daemon on the ledger's host keeps the job's history. Without a Folder it keeps none.
type Keeping struct {
	Folder string
	slurm.Run
}

// JobIsOver is the error for a step that comes too late.
func JobIsOver(job string) error { return fmt.Errorf("%s is ending, so no step can start", job) }

// AgentConfig reaches a new agent on its standard input.
type AgentConfig struct {
	Issuer []byte // the coordinator's public key
	Scope  string
	Run    statedir.Run
	Node   string // empty where Slurm names it
}

// Line is the configuration as an agent reads it.
func (c AgentConfig) Line() string {
	return fmt.Sprintln(Version, base64.StdEncoding.EncodeToString(codec.Encode(nil, &c)))
}

// ReadAgentConfig reads what Line wrote.
func ReadAgentConfig(input io.Reader) (config AgentConfig, err error) {
	var version uint64
	var encoded string
	if _, err := fmt.Fscanln(input, &version, &encoded); err != nil {
		return config, fmt.Errorf("%s is for glaunch's own use, and got no configuration: %w", AgentMode, err)
	}
	if version != Version {
		return config, OtherVersion()
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return config, err
	}
	return config, codec.Decode(data, &config)
}

// Arrival is the one line that an agent prints. It is short, so srun does not mix it with another.
type Arrival struct {
	Node, Port, Socket string
	Address            string // of the interface that leads to the coordinator, or UnknownAddress
}

// UnknownAddress keeps the line's number of words.
const UnknownAddress = "-"

const arrivalFormat = "glaunch-agent %s %s %s %s\n"

func (a Arrival) String() string {
	return fmt.Sprintf(arrivalFormat, a.Node, a.Port, a.Socket, a.Address)
}

// ParseArrival finds an arrival in a line of srun's or ssh's output.
func ParseArrival(line string) (a Arrival, ok bool) {
	start := max(strings.Index(line, "glaunch-agent "), 0) // a login script may have left half a line
	_, err := fmt.Sscanf(line[start:], arrivalFormat, &a.Node, &a.Port, &a.Socket, &a.Address)
	return a, err == nil
}

// Enrolment makes an agent one of the job's.
type Enrolment struct {
	Allocation slurm.NodeAllocation
	Site       slurm.Site
	Keeping    Keeping
	LedgerHost string   // holds unless the node remembers another
	Env        []string // that srun was given, if it started the agent
}

// Enrolled answers an Enrolment.
type Enrolled struct {
	Rival    *NodeTable // another coordinator serves the job, and nothing else is set
	Hardware engine.Node
	Ledger   LedgerHost // with StateDir and Mounts as they are on this node
	Gained   []string   // the settings that Slurm and its plugins gave the agent
	// PluginVariables is filled in by the coordinator, from the Gained of all agents so far.
	PluginVariables []slurm.PluginVariable
}

// ControlRequest goes from the coordinator to an agent.
type ControlRequest struct {
	Generation uint64  // of the table, so older copies are stale
	Health     *Health // for the ledger, if the agent has it
	Dismissed  bool    // Slurm has taken the node from the job, so its steps fail
}

// ControlEvent goes from an agent to the coordinator.
type ControlEvent int

// The events.
const (
	Retired ControlEvent = iota
	// WantsCall asks for a CallingBack link. The coordinator's host, often behind a firewall, then needs no open port.
	WantsCall
)
