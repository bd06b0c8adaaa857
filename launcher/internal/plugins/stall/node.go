package stall

// This file sends a node's pulses.

import (
	"sync/atomic"
	"time"

	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/node"
)

// Node tells the launcher whether its tasks write.
func Node() node.Plugin { return node.Plugin{Name: name, Prepare: prepare} }

func pulseInterval(limit time.Duration) time.Duration {
	return min(max(limit/25, 40*time.Millisecond), 5*time.Second)
}

func prepare(t *node.Tasks) (*node.Hooks, error) {
	var limit time.Duration
	if !t.Settings(name, &limit) {
		return nil, nil
	}
	var wrote atomic.Bool
	return &node.Hooks{
		OnOutput: func(int, int, []byte) { wrote.Store(true) },
		OnStart: func() {
			go func() {
				for t.Pause(pulseInterval(limit)) {
					// Tasks that a slow reader holds up count as writing. Suspended ones send no pulse, so that their time does not count.
					writes := wrote.Swap(false) || t.IsWriting()
					if writes || !probe.AllStopped(t.PIDs()) {
						t.Tell(name, &writes)
					}
				}
			}()
		},
		OnEnd: func() {
			if wrote.Load() {
				t.Tell(name, new(true))
			}
		},
	}, nil
}
