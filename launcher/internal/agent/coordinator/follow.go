package coordinator

// This file is a coordinator that has found the job served by another. It stays to pass on the queries of its host.

import (
	"slices"
	"time"

	"glaunch/launcher/internal/agent"
)

// yield is called with the lock held.
func (c *coordinator) yield(rival *agent.Roster) {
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
		alive = !closed && slices.ContainsFunc(rival.Members, func(m agent.Member) bool { return m.Status == agent.Up && c.cluster.listens(m.Address) })
	}
}

// relay lets go of the lock while it asks. Without an answer it ends, so that the asker starts a coordinator that leads.
func (c *coordinator) relay(query agent.Query) (*agent.Roster, error) {
	rival := c.rival
	c.mutex.Unlock()
	roster, err := c.cluster.relay(rival, query)
	c.mutex.Lock()
	if roster != nil {
		c.rival = roster
	} else if err == nil {
		c.end()
	}
	return roster, err
}
