// Package job finds the job that a step belongs to: its nodes, its ledger, and the way to each node.
package job

import (
	"hash/fnv"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"glaunch/engine"
	"glaunch/launcher/internal/agent"
	"glaunch/launcher/internal/ledger"
	share "glaunch/launcher/internal/node"
	"glaunch/launcher/internal/slurm"
	"glaunch/launcher/internal/statedir"
)

const (
	clusterVariable  = "GLAUNCH_CLUSTER"
	hostFileVariable = "GLAUNCH_HOSTFILE"
)

// Kind is where a job's nodes come from.
type Kind int

// The kinds of job.
const (
	Machine   Kind = iota // this machine
	Rehearsal             // GLAUNCH_CLUSTER, with this machine playing every node
	Slurm
	Hosts // GLAUNCH_HOSTFILE, over ssh
)

// Site holds the cluster's settings that change a step's result.
type Site = slurm.Site

// Job is an allocation and the means to use it.
type Job struct {
	ID         string // made up outside Slurm
	Kind       Kind
	Allocation engine.Allocation
	Here       string // this machine's name
	StateDir   string
	Site       Site
	Ledger     ledger.Ledger    // may be nil after Inspect
	Inspector  ledger.Inspector // likewise
	// Variables are NAME=value settings that let a nested glaunch find this job from any directory.
	Variables []string

	env       slurm.Env
	purpose   purpose
	host      *share.Host
	scope     string        // of the state folder, before the node's name
	agents    *agent.Client // nil when this process forks the tasks
	users     *os.File      // keeps a job over ssh alive
	roster    *agent.Roster // as first seen
	isLong    atomic.Bool
	signalled atomic.Bool // the launcher has had a SIGTERM
}

// purpose is how much opening a job may change.
type purpose int

const (
	launching  purpose = iota // starts agents
	attaching                 // writes only to the state folder
	inspecting                // changes nothing
)

// Open finds the job, and starts its agents if it has other nodes. No task may be running yet.
func Open(getenv func(string) (string, bool), host *share.Host) (*Job, error) {
	return open(&Job{env: getenv, purpose: launching, host: host})
}

// Attach finds the job and its ledger, but starts no agents.
func Attach(getenv func(string) (string, bool)) (*Job, error) {
	return open(&Job{env: getenv, purpose: attaching})
}

// Inspect finds the job, and starts, books and writes nothing.
func Inspect(getenv func(string) (string, bool)) (*Job, error) {
	return open(&Job{env: getenv, purpose: inspecting})
}

func open(j *Job) (*Job, error) {
	j.Kind, j.Site = kindOf(j.env), Site{KillWait: slurm.DefaultKillWait}
	if err := j.discover(); err != nil {
		return nil, err
	}
	if j.purpose == inspecting {
		return j, nil
	}
	if j.Ledger == nil {
		file, err := ledger.Open(j.StateDir, agent.Sweeper(j.StateDir))
		if err != nil {
			return nil, err
		}
		j.Ledger, j.Inspector = file, file
	}
	if j.agents != nil {
		j.Ledger = markedByNode{j.Ledger, j.Here}
	} else if j.Kind == Rehearsal {
		j.Ledger = markedByNode{j.Ledger, j.env.Get("SLURMD_NODENAME")}
	}
	return j, nil
}

func kindOf(env slurm.Env) Kind {
	switch {
	case env.Get(clusterVariable) != "":
		return Rehearsal
	case env.JobID() != "":
		return Slurm
	case env.Get(hostFileVariable) != "":
		return Hosts
	}
	return Machine
}

func (j *Job) discover() error {
	switch j.Kind {
	case Rehearsal:
		return j.discoverRehearsal()
	case Slurm:
		return j.discoverSlurm()
	case Hosts:
		return j.discoverHosts()
	}
	return j.discoverMachine()
}

// enter finds the state folder of a scope.
func (j *Job) enter(scope string) (err error) {
	if j.purpose == inspecting {
		j.StateDir = statedir.Path(j.env, scope)
		return nil
	}
	j.StateDir, err = statedir.Open(j.env, scope)
	if base := j.env.Get(statedir.Variable); base != "" && !filepath.IsAbs(base) {
		j.Variables = append(j.Variables, statedir.Variable+"="+filepath.Dir(j.StateDir))
	}
	return err
}

// enterOnNode keeps nodes apart even under a GLAUNCH_STATE_DIR that they share.
func (j *Job) enterOnNode(scope string) error {
	j.scope = scope
	return j.enter(scope + "." + j.Here)
}

// nested tells whether this process descends from one of glaunch's tasks, and so sees only a part of the job.
func (j *Job) nested() bool { return j.env.Get("GLAUNCH_CPUS") != "" }

// Usage tells what the job's steps hold now.
func (j *Job) Usage() (engine.Usage, error) {
	if j.Ledger != nil {
		return j.Ledger.Usage()
	}
	return ledger.Peek(j.StateDir)
}

// IsLocal tells whether this process forks a node's tasks itself. In a job with agents it
// forks none, not even on its own node: Slurm kills the script's descendants with the
// script, and only the agents' step keeps its grace period.
func (j *Job) IsLocal(string) bool { return j.agents == nil }

// Start runs a step's share of a node. It may be called from several goroutines.
func (j *Job) Start(node string, spec share.Spec, report share.Reporter) (share.Handle, error) {
	if j.agents != nil {
		return j.agents.Start(node, spec, report)
	}
	if j.Kind == Rehearsal { // a node whose tasks have ended must sweep only its own
		spec.Mark = agent.NodeMark(spec.Mark, node)
	}
	direct := j.host.Start(spec, j.StateDir, report)
	if j.Kind == Slurm {
		return &termFilter{direct, j, spec.KillWait}, nil
	}
	return direct, nil
}

// Reap frees what killed launchers have left booked in a state folder.
func Reap(stateDir string) error {
	if roster, _ := agent.ReadRoster(stateDir); roster != nil && roster.Home != roster.Here {
		return nil // the hub has seen the launcher's link end
	}
	file, err := ledger.Open(stateDir, agent.Sweeper(stateDir))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return file.Reap()
}

// Programs derive their port from the job id, so a made-up one differs between users.
const (
	firstMadeUpID = 9_000_000
	madeUpIDs     = 1_000_000
)

func madeUpID(seed uint64) string {
	return strconv.FormatUint(firstMadeUpID+(seed+uint64(os.Geteuid()))%madeUpIDs, 10)
}

func digest(parts ...[]byte) uint64 {
	hash := fnv.New64a()
	for _, part := range parts {
		_, _ = hash.Write(part)
		_, _ = hash.Write([]byte{0})
	}
	return hash.Sum64()
}
