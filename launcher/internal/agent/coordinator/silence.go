package coordinator

// This file follows an agent that does not answer, until it does, Slurm takes its node away, or the site's patience ends.

import (
	"errors"
	"time"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/wire"
)

const (
	pingPause = time.Second
	// Slurm is asked at once, and then at growing intervals.
	firstQueryPause, longestQueryPause = 5 * time.Second, 30 * time.Second
)

// markSilent is called with the lock held.
func (c *coordinator) markSilent(m *member) {
	if m.Status != protocol.Up || !c.serves() {
		return
	}
	m.Trouble = protocol.Loss{Node: m.Name, Silent: true}.String()
	c.mark(m, protocol.Silent)
	silent, link := m.Member, m.link
	c.inBackground(func() { c.awaitAnswer(m, silent, link) })
	if !c.doubting {
		c.doubting = true
		c.inBackground(c.followSlurm)
	}
}

// awaitAnswer counts each ping for no more than it should take, since this process may have been suspended meanwhile.
func (c *coordinator) awaitAnswer(m *member, silent protocol.Member, link control) {
	for waited, goOn := time.Duration(0), true; goOn; {
		began := time.Now()
		err := c.cluster.ping(&silent, link)
		if wire.IsSilence(err) {
			time.Sleep(pingPause)
		}
		c.mutex.Lock()
		if !c.table.Suspended {
			waited += min(time.Since(began), 5*pingPause)
		}
		goOn = c.judgeSilent(m, link, err, waited)
		c.mutex.Unlock()
	}
}

func (c *coordinator) judgeSilent(m *member, link control, err error, waited time.Duration) (goOn bool) {
	switch {
	case m.Status != protocol.Silent || m.link != link || !c.serves():
	case err == nil:
		m.Trouble = ""
		c.mark(m, protocol.Up)
	case !wire.IsSilence(err):
		c.mark(m, protocol.Absent)
	case waited >= c.table.Site.NodeTimeout:
		c.markDown(m, m.Trouble)
	default:
		return true
	}
	return false
}

// followSlurm asks only while a node is in doubt.
func (c *coordinator) followSlurm() {
	time.Sleep(pingPause) // most doubts are gone by then
	for pause := firstQueryPause; c.isInDoubt(); pause = min(pause*5/4, longestQueryPause) {
		c.askSlurm()
		time.Sleep(pause)
	}
}

func (c *coordinator) isInDoubt() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.doubting = c.counts[protocol.Silent] > 0 && c.serves()
	if !c.doubting && c.table.Suspended {
		c.table.Suspended = false
		c.noteChange()
	}
	return c.doubting
}

// askSlurm gives up the nodes that the job no longer has, which is all of them once it is over.
func (c *coordinator) askSlurm() {
	facts, err := c.cluster.facts()
	if errors.Is(err, errUnknown) {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if err != nil { // Slurm ends the agents that can hear it, after their time to save
		for _, m := range c.members {
			if m.Status == protocol.Silent {
				c.leave(m)
			}
		}
		return
	}
	if facts.Suspended != c.table.Suspended {
		c.table.Suspended = facts.Suspended
		c.noteChange()
		c.ledgerSoon()
	}
	c.startNew(facts.Nodes)
}

// noteNodeFailure is for srun's word that a node has failed, whose agent may be well.
func (c *coordinator) noteNodeFailure() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.inBackground(c.askSlurm)
}
