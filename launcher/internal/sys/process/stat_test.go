package process

import "testing"

func TestStatSurvivesAnOddName(t *testing.T) {
	found, alive := parseStat([]byte("7 (a) R (b) D 6 8 7 0 -1 0 0 0 0 0 1 2 3 4 20 0 5 0 99 0 0 0\n"))
	if want := (Stat{PID: 7, Parent: 6, Name: "a) R (b", State: 'D', CPUTime: 10 * clockTick, Threads: 5, Born: 99 * clockTick, group: 8}); !alive || found != want {
		t.Errorf("got %+v", found)
	}
}
