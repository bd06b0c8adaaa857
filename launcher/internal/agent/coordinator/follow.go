package coordinator

// This file is a coordinator that has found the job served by another. It stays to pass on the requests of its host.

import (
	"slices"
	"time"

	"glaunch/launcher/internal/protocol"
)

// yield is called with the lock held.
func (c *coordinator) yield(rival *protocol.NodeTable) {
	if c.rival == nil {
		c.inBackground(c.followRival)
	}
	c.rival = rival
	for _, m := range c.members {
		c.hangUp(m)
	}
	c.noteChange()
}

func (c *coordinator) followRival() {
	for alive := true; alive; {
		time.Sleep(linger)
		c.mutex.Lock()
		rival, closed := c.rival, c.closed
		c.mutex.Unlock()
		alive = !closed && slices.ContainsFunc(rival.Members, func(m protocol.Member) bool { return m.Status == protocol.Up && c.cluster.listens(m.Address) })
	}
}

// relay lets go of the lock while it asks. Without an answer it ends, so that the asker starts a coordinator that leads.
func (c *coordinator) relay(request protocol.TableRequest) (*protocol.NodeTable, error) {
	rival := c.rival
	request.PublicKey = c.table.Credential.Issuer
	c.mutex.Unlock()
	table, err := c.cluster.relay(rival, request)
	c.mutex.Lock()
	if table != nil {
		table.Credential.Key, c.rival = c.table.Credential.Key, table
	} else if err == nil {
		c.end()
	}
	return table, err
}
