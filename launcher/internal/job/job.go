// Package job finds the job that a process belongs to: its nodes, its agents if it has any, and its ledger.
package job

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/agent/client"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/file"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/statedir"
)

// Job is an allocation and the means to use it.
type Job struct {
	ID         string            // made up outside Slurm
	Allocation engine.Allocation // with the nodes that are down; its name never changes
	Health     protocol.Health
	Here       string // this machine's name
	Site       slurm.Site
	InSlurm    bool // Slurm confines it, signals it and ends it
	Rehearsed  bool // this machine plays its nodes
	// Agents is nil where the launcher forks the tasks, and where none run and none were started.
	Agents *client.Client
	// StateDir has the ledger, unless that is behind Agents.
	StateDir string
	// Variables are NAME=value settings that let a nested glaunch find this job from any directory.
	Variables []string
	Warnings  []string

	env        slurm.Env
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
	reach Reach
}

// Find finds the job that the environment names.
func Find(env slurm.Env, supervisor *process.Supervisor, reach Reach) (*Job, error) {
	kind := kindOf(env)
	s := search{&Job{Site: slurm.Site{KillWait: slurm.DefaultKillWait, NodeTimeout: slurm.DefaultNodeTimeout}, InSlurm: kind == slurmJob, Rehearsed: kind == rehearsal, env: env, supervisor: supervisor}, reach}
	if base := env.Get(statedir.Variable); base != "" && !filepath.IsAbs(base) {
		s.Variables = []string{statedir.Variable + "=" + statedir.Base(s.env)}
	}
	find := [...]func() error{thisMachine: s.findMachine, rehearsal: s.findRehearsal, slurmJob: s.findSlurm, hostFile: s.findHosts}[kind]
	if err := find(); err != nil {
		return nil, err
	}
	return s.Job, nil
}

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

// Books is all of a ledger's methods.
type Books interface {
	ledger.Ledger
	ledger.Inspector
	ledger.Lessor
}

// OpenLedger opens the file if this process sees it, and otherwise links to whoever does.
func (j *Job) OpenLedger() (Books, error) {
	if j.StateDir == "" {
		return j.Agents.Ledger()
	}
	return file.Open(j.StateDir, j.cleanUp)
}

// OpenOwnLedger opens a ledger on this host for a part of the job.
func (j *Job) OpenOwnLedger(scope string) (ledger.Ledger, error) {
	dir, err := statedir.Open(j.env, scope)
	if err != nil {
		return nil, err
	}
	return file.Open(dir, j.cleanUp)
}

func (j *Job) cleanUp(key process.StepKey, nodes []string) error {
	if j.Agents != nil {
		return j.Agents.CleanUp(key, nodes)
	}
	return process.Tracker{Key: key}.KillAll()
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

// CallNode makes a call to whoever forks the tasks of a launcher's step on a node.
func (j *Job) CallNode(launcher int, node string, service protocol.Service, request, reply any) error {
	const patience = 5 * time.Second
	if j.Agents == nil {
		return rpc.CallLauncher(launcher, patience, service, request, reply)
	}
	link, err := j.Agents.Open(node, service, request, reply)
	if err == nil {
		link.Close()
	}
	return err
}

// Probe looks at a step's processes on a node.
func (j *Job) Probe(node string, request probe.Request) (probe.Reply, error) {
	if j.Agents != nil {
		return probe.Through(j.Agents.Open)(node, request)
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

// Usable returns the job without the nodes that are down or silent, for showing it.
func (j *Job) Usable() engine.Allocation {
	usable := j.Allocation
	usable.Nodes = slices.DeleteFunc(slices.Clone(usable.Nodes), func(n engine.Node) bool { return j.Health.IsOut(n.Name) })
	if len(usable.Nodes) < len(j.Allocation.Nodes) {
		usable.Name += fmt.Sprintf(" (without %s: %s)", hostlist.Compress(slices.Concat(j.Health.Down, j.Health.Silent)), cmp.Or(j.Health.Trouble, "no answer"))
	}
	return usable
}
