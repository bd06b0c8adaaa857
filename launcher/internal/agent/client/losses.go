package client

import (
	"sync"
	"time"

	"glaunch/launcher/internal/protocol"
)

// gatherLosses is how long a lost agent waits for others, so that a thousand lost together cost one table and not a thousand.
const gatherLosses = 20 * time.Millisecond

// lossReport is the query that is about to be sent.
type lossReport struct {
	mutex sync.Mutex
	lost  []protocol.Loss
	send  func() error
}

// report returns when the client has a table in which the loss is dealt with.
func (r *lossReport) report(c *Client, loss protocol.Loss) error {
	r.mutex.Lock()
	r.lost = append(r.lost, loss)
	if len(r.lost) == 1 {
		r.send = sync.OnceValue(func() error {
			time.Sleep(gatherLosses)
			r.mutex.Lock()
			lost := r.lost
			r.lost = nil
			r.mutex.Unlock()
			return c.refresh(lost)
		})
	}
	send := r.send
	r.mutex.Unlock()
	return send()
}
