package agent

// This file is an agent's life: it admits links until the hub or the job ends, and then finishes its shares.

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/allocation"
	share "glaunch/launcher/internal/node"
	"glaunch/launcher/internal/wire"
)

type agent struct {
	version  uint64
	secret   wire.Secret
	node     engine.Node
	address  string // see ownAddress
	stateDir string
	host     *share.Host
	answers  chan *wire.Link // the hub's ends of ledger links
	done     chan struct{}

	mutex   sync.Mutex
	hub     *wire.Link
	roster  rosterCopy
	seat    *os.File // locked while this is the node's agent
	shares  map[*hostedShare]bool
	busy    int  // links for shares and sweeps
	leaving bool // ends once it is not busy
	gone    bool
}

func newAgent(secret wire.Secret, node engine.Node, stateDir string, host *share.Host) *agent {
	return &agent{
		version: version(), secret: secret, node: node, address: ownAddress(), stateDir: stateDir, host: host,
		roster: rosterCopy{stateDir: stateDir}, answers: make(chan *wire.Link), done: make(chan struct{}), shares: map[*hostedShare]bool{},
	}
}

func (a *agent) serve(listener net.Listener) { a.secret.Serve(listener, a.handle) }

func (a *agent) handle(link *wire.Link) {
	var greeting hello
	if link.Receive(&greeting) != nil {
		link.Close()
		return
	}
	refusal := textOf(a.admit(greeting))
	if link.Send(&refusal); refusal != "" {
		link.Finish()
		return
	}
	link.Expect(0)
	switch greeting.Purpose {
	case forShare:
		defer a.finishWork(link)
		a.hostShare(link)
	case forSweep:
		defer a.finishWork(link)
		a.sweep(link)
	case forLedger:
		a.connectToLedger(link)
	case forAnswer:
		a.offerAnswer(link)
	case forControl:
		a.followHub(link)
	default:
		link.Close()
	}
}

func (a *agent) admit(greeting hello) error {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	switch {
	case greeting.Version != a.version:
		return otherVersion()
	case greeting.Node != a.node.Name:
		return fmt.Errorf("that address leads to %s", a.node.Name)
	case a.gone:
		return errors.New("it is ending")
	case greeting.Purpose == forShare || greeting.Purpose == forSweep:
		a.busy++
	}
	return nil
}

func (a *agent) finishWork(link *wire.Link) {
	link.Close()
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.busy--
	a.endIfIdle()
}

func (a *agent) endIfIdle() {
	if a.leaving && a.busy == 0 && !a.gone {
		a.gone = true
		a.roster.withdraw()
		close(a.done)
	}
}

func (a *agent) leave() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.leaving = true
	a.endIfIdle()
}

// retire makes way for a successor. The running shares need no hub, and go on.
func (a *agent) retire() {
	a.mutex.Lock()
	a.roster.withdraw()
	_ = a.seat.Close()
	a.mutex.Unlock()
	a.leave()
}

func (a *agent) abort() {
	for _, hosted := range a.hosted() {
		hosted.kill()
	}
	for _, hosted := range a.hosted() {
		<-hosted.ended
	}
}

func (a *agent) followHub(link *wire.Link) {
	defer a.retire()
	defer link.Close()
	a.mutex.Lock()
	a.hub = link
	a.mutex.Unlock()
	link.Send(&notice{Node: allocation.EncodeNode(a.node)})
	for {
		var order directive
		if link.Receive(&order) != nil {
			return
		}
		if order.Leave {
			a.leave()
			continue
		}
		link.Send(&notice{Enrolled: true, Failure: textOf(a.enrol(order.Roster))})
	}
}

// enrol leaves the roster for the launchers that tasks start here. On its own node the hub does.
func (a *agent) enrol(roster Roster) error {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if roster.Home == a.node.Name || a.gone {
		return nil
	}
	return a.roster.publish(roster, a.node.Name)
}

func (a *agent) tellHub(news notice) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.hub != nil {
		a.hub.Send(&news)
	}
}

// relay hands on a signal to the job. After SIGTERM the hub lets the agent go, since Slurm waits for it.
func (a *agent) relay(signal jobSignal) {
	for _, hosted := range a.hosted() {
		hosted.jobSignal(signal)
	}
	a.tellHub(notice{Signal: signal.number, Everyone: signal.everyone})
	if signal.number == syscall.SIGTERM {
		time.AfterFunc(time.Second, a.leave)
	}
}

// connectToLedger has the hub dial back, so that the hub's host, often behind a firewall, needs no open port.
func (a *agent) connectToLedger(caller *wire.Link) {
	a.tellHub(notice{Caller: true})
	select {
	case answer := <-a.answers:
		wire.Splice(caller, answer)
	case <-time.After(restartLimit):
		caller.Close()
	}
}

func (a *agent) offerAnswer(answer *wire.Link) {
	select {
	case a.answers <- answer:
	case <-time.After(wire.HandshakeLimit):
		answer.Close()
	}
}

func nodeName(told briefing) string { return cmp.Or(told.Node, os.Getenv("SLURMD_NODENAME")) }
