package client

// This file tells the coordinator of the agents that could not be used.

import (
	"slices"
	"sync"
	"time"

	"glaunch/launcher/internal/protocol"
)

// gatherLosses is how long a lost agent waits for others, so that a thousand lost together cost one table and not a thousand.
const gatherLosses = 20 * time.Millisecond

// lossReport is the request that is about to be sent.
type lossReport struct {
	mutex sync.Mutex
	lost  []protocol.Loss
	done  chan struct{}
}

// report returns a channel that is closed when the client has a table in which the loss is dealt with, or can get none.
func (c *Client) report(loss protocol.Loss) <-chan struct{} {
	r := &c.losses
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.lost) == 0 {
		r.done = make(chan struct{})
		time.AfterFunc(gatherLosses, c.sendReport)
	}
	if !slices.Contains(r.lost[max(len(r.lost)-8, 0):], loss) { // a farm's steps on one node are lost together
		r.lost = append(r.lost, loss)
	}
	return r.done
}

func (c *Client) sendReport() {
	r := &c.losses
	r.mutex.Lock()
	lost, done := r.lost, r.done
	r.lost = nil
	r.mutex.Unlock()
	_ = c.refresh(lost) // the caller goes by the table that there is
	close(done)
}

// await gives the coordinator a limited time, since it may be stopped.
func await(done <-chan struct{}, limit time.Duration) {
	select {
	case <-done:
	case <-time.After(limit):
	}
}
