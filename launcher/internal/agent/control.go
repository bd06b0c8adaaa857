package agent

// This file is the agent's end of the link from its coordinator.

import (
	"errors"
	"fmt"
	"os"
	"time"

	"glaunch/launcher/internal/agent/client"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/ledger/file"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/sys/statedir"
	"glaunch/launcher/internal/sys/wire"
)

func (a *agent) followCoordinator(link *wire.Link) {
	var enrolment protocol.Enrolment
	if link.Receive(&enrolment) != nil {
		return
	}
	defer a.loseCoordinator()
	reply, err := a.enrol(&enrolment)
	if err != nil {
		rpc.Refuse(link, fmt.Errorf("%s: %w", a.name, err))
		return
	}
	if reply.Rival != nil {
		rpc.Reply(link, &reply)
		link.Finish()
		return
	}
	a.mutex.Lock()
	rpc.Reply(link, &reply)
	a.coordinator = link
	a.mutex.Unlock()
	go a.credential.Serve(a.rendezvous, a.handle)
	for {
		var request protocol.ControlRequest
		if link.Receive(&request) != nil {
			return
		}
		a.obey(request)
	}
}

func (a *agent) enrol(enrolment *protocol.Enrolment) (reply protocol.Enrolled, err error) {
	a.mutex.Lock()
	a.enrolled = true
	a.mutex.Unlock()
	reply.Rival, err = a.takeRendezvous()
	if reply.Rival != nil || err != nil {
		return reply, err
	}
	a.hardware = slurm.ReadGRESConf(os.LookupEnv).Complete(enrolment.Allocation).Apply(a.hardware)
	reply.Hardware = a.hardware
	reply.Ledger = protocol.LedgerHost{Name: statedir.Folder(a.stateDir).RememberLedgerHost(enrolment.LedgerHost), StateDir: a.stateDir, Mounts: protocol.Mounts()}
	if reply.Ledger.Name == a.name {
		a.ledger, err = file.Open(a.stateDir, a.cleanUp)
	}
	if a.prepare == nil {
		a.startRunner(enrolment)
	}
	if a.ledger != nil && enrolment.Keeping.Folder != "" && a.beginWork() {
		go a.keepHistory(enrolment)
	}
	reply.Gained = a.additions.others
	return reply, err
}

// keepHistory counts as work, so the agent stays for the job's last records. What it prints goes to the agents' log.
func (a *agent) keepHistory(enrolment *protocol.Enrolment) {
	defer a.endWork()
	a.ledger.Keep(enrolment.Keeping, enrolment.Site.KillWait, a.retiring, func(err error) { fmt.Fprintln(os.Stderr, "glaunch: the history is not kept:", err) })
}

func (a *agent) startRunner(enrolment *protocol.Enrolment) {
	host := node.Host{StateDir: a.stateDir}
	if enrolment.Env != nil {
		host.Echo, host.Site = node.EchoWindow, &enrolment.Site
		a.additions = findAdditions(enrolment.Env, os.Environ())
		if prolog := enrolment.Site.TaskProlog; prolog != "" {
			a.additions.dropPrologs(a.supervisor, slurm.Env(os.LookupEnv).BesideConf(prolog), enrolment.Env)
		}
	}
	runner := node.NewRunner(a.supervisor, host, a.plugins(&host))
	a.prepare = runner.Prepare
	a.runner.Store(runner)
}

// takeRendezvous waits for a predecessor, which lets go as soon as it has lost its coordinator.
func (a *agent) takeRendezvous() (rival *protocol.NodeTable, err error) {
	const patience = 10 * time.Second
	socket := client.AgentSocket(a.config.Scope, a.name)
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		a.rendezvous, err = socket.Take()
		if a.rendezvous != nil || err != nil {
			return nil, err
		}
		rival, err = client.AskAt(socket.Call, protocol.TableRequest{PublicKey: a.config.Issuer}) // a rival's table lets our coordinator call its agents
		if err != nil || rival != nil && !rival.Credential.IsOf(a.credential) {
			return rival, err
		}
	}
	return nil, errors.New("an earlier agent does not make way")
}

func (a *agent) obey(request protocol.ControlRequest) {
	if request.Dismissed {
		a.retire()
		a.abort()
	}
	if request.Health != nil && a.ledger != nil {
		// Apart from the link, since a stopped launcher may hold the ledger's lock. If it fails, the next booking brings the news.
		go func() { _ = a.ledger.SetHealth(*request.Health) }()
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.generation = request.Generation
}

func (a *agent) tellCoordinator(event protocol.ControlEvent) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.coordinator != nil {
		a.coordinator.Send(&event)
	}
}

// loseCoordinator makes way for a successor. The running steps need no coordinator, and go on.
func (a *agent) loseCoordinator() {
	if a.rendezvous != nil {
		_ = a.rendezvous.Close()
	}
	a.mutex.Lock()
	a.coordinator = nil
	a.mutex.Unlock()
	a.unlink()
	a.retire()
}
