package process

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

// leave runs a task that leaves a process with no session or environment of the task's.
func leave(t *testing.T, key StepKey, rank int, before string) int {
	_, output, ended := start(t, Command{Tag: key.Tag(rank)}, `exec bash -c '`+before+` env -i setsid sh -c "echo \$\$; exec sleep 100" &'`)
	line, _ := output.ReadString('\n')
	<-ended
	pid, _ := strconv.Atoi(strings.TrimSpace(line))
	t.Cleanup(func() { _ = Tracker{Key: key}.KillAll() })
	return pid
}

func TestATrackerKnowsItsOwnProcessesAndTheirRanks(t *testing.T) {
	const highestRank = 1<<22 - 1
	key := NewStepKey()
	ours := map[int]int{leave(t, key, 0, ""): 0, leave(t, key, highestRank, "ulimit -x 100;"): highestRank}
	others := []int{leave(t, key, 7, ""), leave(t, NewStepKey(), 0, "")}
	tracker := Tracker{Key: key, Ranks: []int{0, highestRank}}
	found, err := tracker.Processes()
	if err != nil || len(found) != 2 || slices.ContainsFunc(found, func(p Process) bool { rank, known := ours[p.PID]; return !known || rank != p.Rank }) {
		t.Errorf("got %+v, %v; want %v", found, err, ours)
	}
	if !supervisor().HasOrphans(tracker) || supervisor().HasOrphans(Tracker{Key: NewStepKey()}) {
		t.Error("the orphans were miscounted")
	}
	for _, swept := range []Tracker{tracker, {}} {
		if err := swept.KillAll(); err != nil {
			t.Fatal(err)
		}
	}
	for pid := range ours {
		if _, alive := read(pid); alive {
			t.Error("the step's process survived")
		}
	}
	for _, pid := range others {
		if _, alive := read(pid); !alive {
			t.Error("another node's or step's process was killed")
		}
	}
}

func TestAScanBelowFindsOnlyDescendants(t *testing.T) {
	key := NewStepKey()
	orphan := leave(t, key, 1, "")
	task, output, _ := start(t, Command{Tag: key.Tag(0)}, `sh -c 'echo $$; exec sleep 100' & wait`)
	line, _ := output.ReadString('\n')
	child, _ := strconv.Atoi(strings.TrimSpace(line))
	for _, roots := range [][]int{{task}, {task, orphan, task}} {
		found, err := ScanBelow(roots, Tracker{Key: key}.Tracks)
		var got []int
		for _, process := range found {
			got = append(got, process.PID)
		}
		want := slices.Compact(slices.Sorted(slices.Values(append(roots, child))))
		if slices.Sort(got); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
}

func TestAProcessThatForksAndEndsHidesNoChild(t *testing.T) {
	for range 50 {
		tracker := Tracker{Key: NewStepKey()}
		_, output, ended := start(t, Command{Tag: tracker.Key.Tag(0)}, `((((sleep 100 &) &) &) &) &`)
		if <-ended; !supervisor().HasOrphans(tracker) {
			t.Error("no orphan was seen")
		}
		if err := tracker.KillAll(); err != nil {
			t.Fatal(err)
		}
		if left, _ := tracker.Processes(); len(left) > 0 {
			t.Fatalf("%+v is left", left)
		}
		_, _ = output.ReadString('\n')
	}
}
