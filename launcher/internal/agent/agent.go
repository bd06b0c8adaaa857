// Package agent is the daemon on each of a job's nodes. It runs the steps that launchers give it, and passes on the node table.
package agent

// This file is an agent's life: it serves links until it retires, and then finishes what it has begun.

import (
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger/file"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

// Plugins returns the node halves of the plugins for a host.
type Plugins func(*node.Host) []node.Plugin

// Prepare is node.Runner's method, or one that only plays the tasks.
type Prepare func(*protocol.Step, *protocol.Part, *engine.Node, protocol.EventHandler) (node.Prepared, error)

type agent struct {
	config     protocol.AgentConfig
	credential wire.Credential
	name       string
	address    string // see ownAddress
	stateDir   string
	supervisor *process.Supervisor
	plugins    Plugins
	callBacks  chan *wire.Link // from the coordinator
	unlinked   chan struct{}   // closed, by unlink, when the coordinator is lost
	unlink     func()
	retiring   chan struct{} // closed when it retires
	done       chan struct{}

	// These are set by the enrolment, before any launcher knows of the agent.
	rendezvous *net.UnixListener
	hardware   engine.Node
	runner     atomic.Pointer[node.Runner]
	prepare    Prepare
	additions  additions
	ledger     *file.Ledger // on the ledger's host

	aborted   atomic.Bool
	followers sync.Map   // the links of those who follow the job's signals
	callers   sync.Map   // by their links' ids
	doubtful  sync.Map   // those of them that have been in doubt
	fetching  sync.Mutex // lets launchers that start together share one table

	mutex       sync.Mutex
	coordinator *wire.Link
	table       *protocol.NodeTable // the latest, which may be stale
	generation  uint64              // that the coordinator's table is known to have reached
	busy        int
	enrolled    bool
	retired     bool // takes no more steps, and ends once it is not busy
}

func newAgent(config protocol.AgentConfig, hardware engine.Node, stateDir string, supervisor *process.Supervisor, plugins Plugins) *agent {
	unlinked := make(chan struct{})
	return &agent{
		config: config, name: hardware.Name, hardware: hardware, address: ownAddress(), stateDir: stateDir, supervisor: supervisor, plugins: plugins,
		callBacks: make(chan *wire.Link), retiring: make(chan struct{}), done: make(chan struct{}), unlinked: unlinked, unlink: sync.OnceFunc(func() { close(unlinked) }),
	}
}

func (a *agent) handle(link *wire.Link) {
	service, ok := rpc.Accept(link, a.name)
	if !ok {
		return
	}
	if service == protocol.CallingBack {
		a.takeCallBack(link)
		return
	}
	defer link.Close()
	defer a.track(link)()
	switch service {
	case protocol.Ping:
		a.answerPing(link)
	case protocol.Control:
		a.followCoordinator(link)
	case protocol.JobSignals:
		a.tellSignals(link)
	default:
		a.work(service, link)
	}
}

// work is what a retired agent stays for.
func (a *agent) work(service protocol.Service, link *wire.Link) {
	if !a.beginWork() {
		return
	}
	defer a.endWork()
	switch service {
	case protocol.RunStep:
		a.hostStep(link)
	case protocol.GetTable:
		rpc.Answer(link, protocol.TableSource(a.lookUp).For(link))
	case protocol.UseLedger:
		a.serveLedger(link)
	default:
		a.ownNode(link).Serve(service, link)
	}
}

func (a *agent) beginWork() bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.retired && a.busy == 0 || a.runner.Load() == nil {
		return false
	}
	a.busy++
	return true
}

func (a *agent) endWork() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.busy--
	if a.retired && a.busy == 0 {
		close(a.done)
	}
}

func (a *agent) retire() {
	slog.Debug("retiring", "node", a.name)
	a.tellCoordinator(protocol.Retired)
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if !a.retired {
		close(a.retiring)
	}
	if !a.retired && a.busy == 0 {
		close(a.done)
	}
	a.retired, a.table = true, nil
}

func (a *agent) isRetired() bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.retired
}

// dismiss ends an agent that no coordinator has come for.
func (a *agent) dismiss() {
	a.mutex.Lock()
	wanted := a.enrolled
	a.mutex.Unlock()
	if !wanted {
		a.retire()
	}
}

// hear retires on SIGTERM: if the job is ending, Slurm waits for the agent, and if not, the next step starts another.
func (a *agent) hear(signal protocol.Signal) {
	slog.Debug("the job's signal", "signal", signal)
	for link := range a.followers.Range {
		link.(*wire.Link).Send(&signal)
	}
	if signal.Ends() {
		a.retire()
	}
	if runner := a.runner.Load(); runner != nil {
		runner.Hear(signal)
	}
}

func (a *agent) tellSignals(link *wire.Link) {
	rpc.Reply(link, nil)
	a.followers.Store(link, true)
	defer a.followers.Delete(link)
	link.Finish()
}

// abort ends the tasks and tells nobody, so that their launchers blame the agent and not them.
func (a *agent) abort() {
	a.aborted.Store(true)
	if runner := a.runner.Load(); runner != nil {
		runner.KillAll()
	}
}
