package agent

// This file is an agent's life: it serves links until it retires, and then finishes what it has begun.

import (
	"net"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/ledger/file"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

type agent struct {
	config     Config
	name       string
	address    string // see ownAddress
	stateDir   string
	supervisor *process.Supervisor
	answers    chan *wire.Link // the coordinator's ends of ledger links
	done       chan struct{}

	// These are set by the enrolment, before any launcher knows of the agent.
	seat      *net.UnixListener
	hardware  engine.Node
	home      Home
	runner    atomic.Pointer[struct{ Runner }]
	additions additions
	ledger    *file.Ledger // at the job's home

	unusable  atomic.Pointer[[]string]
	noting    sync.Mutex
	aborted   atomic.Bool
	followers sync.Map // the links of those who follow the job's signals

	mutex       sync.Mutex
	coordinator *wire.Link
	roster      *Roster // as long as it is current
	askers      map[int]chan Answer
	lastQuery   int
	busy        int
	enrolled    bool
	retired     bool // takes no more steps, and ends once it is not busy
}

func newAgent(config Config, hardware engine.Node, stateDir string, supervisor *process.Supervisor) *agent {
	return &agent{
		config: config, name: hardware.Name, hardware: hardware, address: ownAddress(), stateDir: stateDir, supervisor: supervisor,
		answers: make(chan *wire.Link), done: make(chan struct{}), askers: map[int]chan Answer{},
	}
}

func (a *agent) handle(link *wire.Link) {
	why, ok := welcome(link, a.name)
	if !ok {
		return
	}
	if why == forAnswer {
		a.offerAnswer(link)
		return
	}
	defer link.Close()
	if why == forControl {
		a.followCoordinator(link)
		return
	}
	if why == forSignals {
		a.tellSignals(link)
		return
	}
	if !a.beginWork() {
		return
	}
	defer a.endWork()
	switch why {
	case forStep:
		a.hostStep(link)
	case forFarm:
		a.hostWorker(link)
	case forSweep:
		a.sweep(link)
	case forProbe:
		a.probe(link)
	case forRoster:
		answerQuery(link, a.ask)
	case forLedger:
		a.serveLedger(link)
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
	if a.busy--; a.retired && a.busy == 0 {
		close(a.done)
	}
}

func (a *agent) retire() {
	a.tellCoordinator(Notice{Retired: true})
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if !a.retired && a.busy == 0 {
		close(a.done)
	}
	a.retired, a.roster = true, nil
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
	if a.mutex.Unlock(); !wanted {
		a.retire()
	}
}

// hear retires on SIGTERM: if the job is ending, Slurm waits for the agent, and if not, the next step starts another.
func (a *agent) hear(number syscall.Signal, cause node.Cause) {
	for link := range a.followers.Range {
		link.(*wire.Link).Send(&number)
	}
	if number == unix.SIGTERM {
		a.retire()
	}
	if runner := a.runner.Load(); runner != nil {
		runner.Hear(number, cause)
	}
}

// abort ends the tasks and tells nobody, so that their launchers blame the agent and not them.
func (a *agent) abort() {
	a.aborted.Store(true)
	if runner := a.runner.Load(); runner != nil {
		runner.KillAll()
	}
}

func (a *agent) sweep(link *wire.Link) {
	var step process.Tracker
	if link.Receive(&step) == nil {
		accept(link, verdictOf(a.runner.Load().Sweep(step)))
		link.Finish()
	}
}

func (a *agent) probe(link *wire.Link) {
	var request probe.Request
	if link.Receive(&request) == nil {
		reply := probe.Answer(a.supervisor, request)
		accept(link, &reply)
		link.Finish()
	}
}
