package timelimit

import (
	"sync"
	"time"
)

// clock counts down a step's time limit, and stands still while the job is suspended.
type clock struct {
	mutex  sync.Mutex
	timer  *time.Timer // nil unless it runs
	due    time.Time
	paused time.Time
}

func (c *clock) start(limit time.Duration, expire func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.due, c.timer = time.Now().Add(limit), time.AfterFunc(limit, expire)
}

func (c *clock) pause() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.timer != nil && c.timer.Stop() {
		c.paused = time.Now()
	}
}

func (c *clock) resume() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.timer != nil && !c.paused.IsZero() {
		c.due, c.paused = c.due.Add(time.Since(c.paused)), time.Time{}
		c.timer.Reset(time.Until(c.due))
	}
}

func (c *clock) stop() {
	c.pause()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.timer = nil
}
