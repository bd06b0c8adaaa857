// Package mpi offers PMI and PMIx to a step's tasks: a server on each node, joined by an exchange in the launcher.
package mpi

// This file is the launcher's half.

import (
	"strconv"

	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
	"glaunch/pmi"
	pminode "glaunch/pmi/node"
)

const name = "mpi"

// Launcher joins the nodes' servers.
func Launcher() step.Plugin {
	return step.Plugin{
		Name:  name,
		Check: func(_ *step.Request, env slurm.Env) error { return checkVariable(env) },
		Begin: func(*step.Step) *step.Hooks {
			l := &launcherHalf{}
			return &step.Hooks{Settings: l.settings, OnStart: l.start, OnMessage: l.receive, AfterExit: l.exited}
		},
	}
}

type launcherHalf struct {
	offer    offer
	exchange *pmi.Exchange
	isNews   bool // that ranks join, until it has been said
}

func (l *launcherHalf) settings(t *step.Try) any {
	l.offer = offerFor(&t.Setting, t.Request, t.Booking.Plan.Tasks)
	return &l.offer
}

func (l *launcherHalf) start(t *step.Try) {
	send := func(part int, message *pmi.Message) { t.Tell(part, name, message) }
	fail := func(status int, reason string) { t.Post(func() { t.Fail(status, reason) }) }
	l.exchange = pmi.NewExchange(JobOf(t.Description), send, fail)
	l.isNews = t.Booking.Plan.Tasks > 1 && l.offer.srunWouldNotJoin(&t.Setting)
}

func (l *launcherHalf) receive(t *step.Try, part int, packed protocol.PluginMessage) {
	message := new(pmi.Message)
	packed.Unpack(message)
	if message.Kind == pmi.Joined && l.isNews {
		flag := "--mpi=pmi2"
		if message.Protocol == pmi.PMIx {
			flag = "--mpi=pmix"
		}
		t.Console.Notice("glaunch joins these tasks into one MPI job, which this site's srun (MpiDefault=none) would not; " +
			"add " + flag + " for one job, or --mpi=none for a job each")
		l.isNews = false
	}
	l.exchange.Receive(part, message)
}

func (l *launcherHalf) exited(_ *step.Try, rank, status int) { l.exchange.Exited(rank, status) }

// JobOf describes a step to MPI.
func JobOf(described *protocol.Step) pmi.Job {
	layout := &described.Layout
	return pmi.Job{Name: jobName(described.Key), Size: layout.Tasks, AppSizes: layout.Programs, Layout: func() pmi.Layout {
		nodes, _ := hostlist.Expand(layout.Nodes) // Compress wrote it
		return pmi.Layout{Nodes: nodes, NodeOfRank: layout.NodeOfRank()}
	}}
}

// jobName never repeats on a host.
func jobName(key process.StepKey) string { return "glaunch-" + strconv.FormatUint(uint64(key), 36) }

// Scrub removes what the MPI library of a killed launcher's step has left on this host.
func Scrub(key process.StepKey) { pminode.Scrub(jobName(key)) }
