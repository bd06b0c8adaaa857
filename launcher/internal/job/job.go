// Package job finds the job that a process belongs to: its nodes, its agents if it has any, and its ledger.
package job

import (
	"errors"
	"hash/fnv"
	"os"
	"path/filepath"
	"strconv"

	"glaunch/engine"
	"glaunch/launcher/internal/agent"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/file"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/statedir"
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

// KindOf tells which kind the environment names.
func KindOf(env slurm.Env) Kind {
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

// Job is an allocation and the means to use it.
type Job struct {
	ID         string // made up outside Slurm
	Kind       Kind
	Allocation engine.Allocation
	Here       string // this machine's name
	Site       slurm.Site
	// Agents is nil where the launcher forks the tasks, and where none run and none were started.
	Agents *agent.Client
	// StateDir has the ledger, unless that is behind Agents.
	StateDir string
	// Variables are NAME=value settings that let a nested glaunch find this job from any directory.
	Variables []string
	Warnings  []string

	supervisor *process.Supervisor
	users      *os.File // keeps a job over ssh alive
}

// Reach is how far a search may go.
type Reach int

// The reaches.
const (
	Look   Reach = iota // changes nothing, and guesses the nodes of a job without agents
	Peek                // may write to the state folder; ErrNoSteps if that does not lead to the ledger
	Attach              // starts the agents if it can, and otherwise is Peek
	Launch              // needs the agents
)

// ErrNoSteps is Peek's answer on a host that has seen no step of the job.
var ErrNoSteps = errors.New("no step of glaunch's has run in this job")

type search struct {
	*Job
	env   slurm.Env
	reach Reach
}

// Find finds the job that the environment names.
func Find(env slurm.Env, supervisor *process.Supervisor, reach Reach) (*Job, error) {
	s := search{&Job{Kind: KindOf(env), Site: slurm.Site{KillWait: slurm.DefaultKillWait}, supervisor: supervisor}, env, reach}
	if base := env.Get(statedir.Variable); base != "" && !filepath.IsAbs(base) {
		s.Variables = []string{statedir.Variable + "=" + s.stateBase()}
	}
	find := [...]func() error{Machine: s.findMachine, Rehearsal: s.findRehearsal, Slurm: s.findSlurm, Hosts: s.findHosts}[s.Kind]
	if err := find(); err != nil {
		return nil, err
	}
	return s.Job, nil
}

func (s search) stateBase() string { return filepath.Dir(statedir.Path(s.env, statedir.Machine)) }

// enter finds the state folder of a scope.
func (s search) enter(scope string) (err error) {
	if s.reach == Look {
		s.StateDir = statedir.Path(s.env, scope)
		return nil
	}
	s.StateDir, err = statedir.Open(s.env, scope)
	return err
}

// nested tells whether this process descends from one of glaunch's tasks, and so sees only a part of the job.
func (s search) nested() bool { return s.env.Get("GLAUNCH_CPUS") != "" }

// Books is a ledger with its inspector.
type Books interface {
	ledger.Ledger
	ledger.Inspector
}

// OpenLedger opens the file if this process sees it, and otherwise links to whoever does.
func (j *Job) OpenLedger() (Books, error) {
	if j.StateDir == "" {
		return j.Agents.Ledger()
	}
	return file.Open(j.StateDir, j.sweep)
}

func (j *Job) sweep(key process.StepKey, nodes []string) error {
	if j.Agents != nil {
		return j.Agents.Sweep(key, nodes)
	}
	return process.Tracker{Key: key}.Sweep()
}

// Usage tells what the job's steps hold now, and changes nothing.
func (j *Job) Usage() (engine.Usage, error) {
	if j.StateDir != "" {
		return file.Peek(j.StateDir)
	}
	books, err := j.Agents.Ledger()
	if err != nil {
		return engine.Usage{}, err
	}
	return books.Usage()
}

// Probe looks at a step's processes on a node.
func (j *Job) Probe(node string, request probe.Request) (probe.Reply, error) {
	if j.Agents != nil {
		return j.Agents.Probe(node, request)
	}
	return probe.Answer(j.supervisor, request), nil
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
