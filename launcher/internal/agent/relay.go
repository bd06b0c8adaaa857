package agent

// This file is the hub's ear: it follows each agent's notices, and relays the job's signals to the launchers.

import (
	"os"
	"slices"
	"syscall"
	"time"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/lockfile"
	"glaunch/launcher/internal/wire"
)

const terminatedFile = "/terminated"

// TerminatedEveryone tells whether Slurm has just sent SIGTERM to every process of the agents' step, and not only to its tasks.
func TerminatedEveryone(stateDir string) bool {
	info, err := os.Stat(stateDir + terminatedFile)
	return err == nil && time.Since(info.ModTime()) < afterSIGTERM
}

func (h *hub) follow(index int, r recruit) {
	for {
		var news notice
		switch err := r.link.Receive(&news); {
		case err != nil:
			r.link.Close()
			h.lose(index, err)
			return
		case news.Caller:
			go h.answer(r.member)
		case news.Signal != 0:
			h.relay(index, news)
			if news.Signal == syscall.SIGTERM {
				r.link.Send(&directive{Leave: true})
			}
		}
	}
}

// relay passes a signal to the launchers. Every agent reports it, so only the first one's word counts.
func (h *hub) relay(index int, news notice) {
	h.mutex.Lock()
	speaks := slices.IndexFunc(h.links, func(link *wire.Link) bool { return link != nil }) == index
	if news.Signal == syscall.SIGTERM {
		speaks, h.terminated = time.Since(h.terminated) > time.Second, time.Now()
	}
	h.mutex.Unlock()
	if !speaks || h.Srun == "" {
		return
	}
	if news.Signal == syscall.SIGTERM && news.Everyone {
		_ = lockfile.Replace(h.StateDir+terminatedFile, nil) // without it, tasks get the signal twice
	}
	if err := h.ledger.SignalAll(ledger.Signal{Number: news.Signal, FromJob: true}); err != nil {
		h.note("cannot relay signal %d: %v", news.Signal, err)
	}
}
