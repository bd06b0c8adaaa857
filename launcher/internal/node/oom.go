package node

import (
	"os"
	"strings"
	"sync/atomic"
	"time"
)

// oomDelay puts the first reading off, since it costs more than a short step's whole launch.
const oomDelay = 10 * time.Millisecond

// oomCounter tells the kernel's out-of-memory kills from other SIGKILLs, by the node's count of them.
type oomCounter struct {
	timer  *time.Timer
	before atomic.Pointer[string]
}

func (c *oomCounter) start() {
	c.timer = time.AfterFunc(oomDelay, func() {
		count := oomKills()
		c.before.Store(&count)
	})
}

func (c *oomCounter) rose() bool {
	before := c.before.Load()
	return before != nil && *before != oomKills()
}

func (c *oomCounter) stop() {
	if c.timer != nil {
		c.timer.Stop()
	}
}

func oomKills() string {
	counters, _ := os.ReadFile("/proc/vmstat")
	_, rest, _ := strings.Cut(string(counters), "\noom_kill ")
	count, _, _ := strings.Cut(rest, "\n")
	return strings.Clone(count)
}
