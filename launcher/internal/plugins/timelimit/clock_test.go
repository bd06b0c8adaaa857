package timelimit

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTheClockStandsStillWhileSuspended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c clock
		began, expired := time.Now(), make(chan time.Duration)
		c.start(10*time.Second, func() { expired <- time.Since(began) })
		c.resume()
		time.Sleep(4 * time.Second)
		c.pause()
		time.Sleep(time.Minute)
		c.pause()
		c.resume()
		if got := <-expired; got != 70*time.Second {
			t.Error(got)
		}
		c.stop()
	})
}
