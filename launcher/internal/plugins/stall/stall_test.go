package stall

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/step"
)

func TestTheOption(t *testing.T) {
	for line, want := range map[string]string{
		"": "{0s 0s  false} <nil>", "--stall=2,warn": "{2m0s 0s  true} <nil>", "--stall=2,loud": "--stall=2,loud: only warn", "--stall=soon": "--stall=soon: ",
	} {
		invocation, err := options.Parse(strings.Fields(line+" app"), func(string) (string, bool) { return "", false })
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintln(parse(step.NewRequest(invocation))); !strings.Contains(got, want) {
			t.Errorf("%q gave %s", line, got)
		}
	}
}

func TestSilenceCountsOnlyWhileTheNodesSendPulses(t *testing.T) {
	const limit = 25 * time.Second // so a pulse comes each second
	var s silence
	now := time.Now()
	untilReached := func(most int) (pulses int) {
		for pulses = 1; pulses < most; pulses++ {
			if now = now.Add(time.Second); s.pulse(0, false, now, limit, time.Second) {
				break
			}
		}
		return pulses
	}
	untilReached(20)
	s.pulse(1, true, now, limit, time.Second)
	untilReached(11)
	now = now.Add(time.Hour) // suspended
	if first, again := untilReached(100), untilReached(100); first != 16 || again != 100 {
		t.Errorf("reached after %d pulses, and again after %d", first, again)
	}
}
