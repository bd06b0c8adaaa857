package agent

// This file serves what the agent may have to get from its coordinator: the node table and the ledger.

import (
	"errors"
	"time"

	"glaunch/launcher/internal/agent/client"
	"glaunch/launcher/internal/ledger/remote"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

var errCoordinatorSilent = errors.New("the job's coordinator does not answer")

// callCoordinator returns a link for one call, or nil if there is no coordinator.
func (a *agent) callCoordinator() (*wire.Link, error) {
	a.tellCoordinator(protocol.WantsCall)
	select {
	case link := <-a.callBacks:
		return link, nil
	case <-a.unlinked:
		return nil, nil
	case <-time.After(2 * wire.HandshakeLimit):
		return nil, errCoordinatorSilent
	}
}

func (a *agent) takeCallBack(link *wire.Link) {
	rpc.Reply(link, nil)
	link.SetPatience(link.Patience() + rpc.Margin) // this end is to be the caller
	select {
	case a.callBacks <- link:
	case <-time.After(wire.HandshakeLimit):
		link.Close()
	}
}

// lookUp is the agent's TableSource. It asks the coordinator unless its copy is current and nothing has to be started.
func (a *agent) lookUp(request protocol.TableRequest) (*protocol.NodeTable, error) {
	if request.PublicKey != nil {
		return a.askCoordinator(request)
	}
	plain := len(request.Lost)+len(request.Hosts) == 0
	if plain {
		a.fetching.Lock()
		defer a.fetching.Unlock()
		if table := a.currentTable(); table != nil {
			return table, nil
		}
	}
	request.PublicKey = a.credential.PublicKey()
	table, err := a.askCoordinator(request)
	if table != nil {
		table.Credential.Key = a.credential.Key
	}
	if table != nil && !table.Has(protocol.Absent) {
		a.mutex.Lock()
		defer a.mutex.Unlock()
		a.table = table
	}
	return table, err
}

func (a *agent) askCoordinator(request protocol.TableRequest) (*protocol.NodeTable, error) {
	link, err := a.callCoordinator()
	if link == nil {
		return nil, err
	}
	return client.Ask(link, request)
}

func (a *agent) currentTable() *protocol.NodeTable {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.table == nil || a.retired || a.table.Generation < a.generation {
		return nil
	}
	return a.table
}

// cleanUp asks whoever serves the node by now, since the ledger's links outlast this agent's coordinator.
func (a *agent) cleanUp(key process.StepKey, nodes []string) error {
	return client.CleanUpThrough(client.Lookup(a.config.Scope, a.name), a.name)(key, nodes)
}

func (a *agent) serveLedger(caller *wire.Link) {
	if a.ledger != nil {
		rpc.Reply(caller, nil)
		_ = remote.Serve(caller, a.stateDir, a.cleanUp) // what stays booked shows as orphaned
		return
	}
	server, _ := a.callCoordinator() // the caller takes a hang-up as a reason to try again
	if server == nil {
		return
	}
	server.SetPatience(caller.Patience() + rpc.Margin)
	if err := rpc.Open(server, "", protocol.UseLedger, nil, nil); err == nil {
		rpc.Reply(caller, nil)
		remote.Relay(caller, server)
	}
}
