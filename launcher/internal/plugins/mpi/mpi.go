// Package mpi offers PMI and PMIx to a step's tasks: a server on each node, joined by an exchange in the launcher.
// Ranks that they spawn are steps of their own.
package mpi

// This file is the launcher's half.

import (
	"fmt"
	"strconv"
	"time"

	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
	"glaunch/pmi"
	pminode "glaunch/pmi/node"
)

const name = "mpi"

// unfinalizedGrace is how long ranks run on unremarked after another has ended with 0 and without MPI_Finalize.
const unfinalizedGrace = 10 * time.Second

// Launcher joins the nodes' servers.
func Launcher() step.Plugin { return launcherFor(nil) }

// launcherFor takes nil for a step that was not spawned.
func launcherFor(origin *child) step.Plugin {
	return step.Plugin{
		Name: name, NativeOnly: true,
		Check: func(_ *step.Request, env slurm.Env) error { return checkVariable(env) },
		Begin: func(*step.Step) *step.Hooks {
			l := &launcherHalf{origin: origin}
			return &step.Hooks{
				Settings: l.settings, OnStart: l.start, OnMessage: l.receive, OnExit: l.count, AfterExit: l.exited,
				OnSignal: l.spawner.forward, AfterTry: l.spawner.finish,
			}
		},
	}
}

type launcherHalf struct {
	origin   *child
	offer    offer
	exchange *pmi.Exchange
	spawner  spawner
	running  int
	doubted  [2]bool // whether a rank has left without finalizing: in plain sight, and behind a wrapper
}

func (l *launcherHalf) settings(t *step.Try) any {
	if l.origin != nil {
		l.offer = l.origin.offer
		return &l.offer
	}
	l.offer = offerFor(&t.Setting, t.Request, t.Booking.Plan.Tasks)
	if l.offer.Protocol != "none" {
		l.offer.Universe = universeOf(t, l.offer.Mpiexec.Universe)
	}
	return &l.offer
}

func (l *launcherHalf) start(t *step.Try) {
	// A spawned step's goroutine calls these too.
	send := func(part int, message *pmi.Message) { t.Post(func() { t.Tell(part, name, message) }) }
	fail := func(status int, reason string) { t.Post(func() { t.Fail(status, reason) }) }
	l.running, l.doubted = t.Booking.Plan.Tasks, [2]bool{}
	if l.origin != nil {
		l.exchange = l.origin.NewExchange(JobOf(t.Description), send, fail)
		l.origin.started.Store(&t.Booking.Plan)
		return
	}
	l.exchange, l.spawner = pmi.NewExchange(JobOf(t.Description), send, fail), spawner{offer: l.offer, began: time.Now()}
	l.exchange.OnSpawn(func(request *pmi.Spawn) { t.Post(func() { l.spawner.start(t, request) }) })
}

func (l *launcherHalf) receive(t *step.Try, part int, packed protocol.PluginMessage) {
	message := new(pmi.Message)
	packed.Unpack(message)
	if message.Kind == pmi.Left && !message.OK && message.Singleton == 0 {
		l.doubt(t, message)
	}
	l.exchange.Receive(part, message)
}

// doubt is for a rank that left without MPI_Finalize. Had its task failed, the step would be ending. Behind a wrapper
// that hides the program's status, a crash looks the same as a return, so there the others get only so long.
func (l *launcherHalf) doubt(t *step.Try, left *pmi.Message) {
	killsOnBadExit := t.Request.KillOnBadExit
	mayHaveDied, seen := left.Wrapped && (killsOnBadExit == nil || *killsOnBadExit), &l.doubted[0]
	if mayHaveDied {
		seen = &l.doubted[1]
	}
	if *seen {
		return
	}
	*seen = true
	t.After(unfinalizedGrace, func() {
		what := fmt.Sprintf("rank %d ended %v ago without calling MPI_Finalize", left.Rank, unfinalizedGrace)
		switch {
		case l.running == 0 || t.IsEnding():
		case mayHaveDied:
			t.Fail(1, what+", and its wrapper hides whether it crashed; exec the program there, or add -K0 to let the others go on")
		default:
			t.Console.Warning(what + "; if the others wait for it, they will never end")
		}
	})
}

func (l *launcherHalf) count(*step.Try, int, protocol.TaskExit) { l.running-- }

func (l *launcherHalf) exited(_ *step.Try, rank, status int) {
	l.exchange.Exited(rank, l.offer.statusForPeers(status))
}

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
