package cause

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// play reads each task's story: events such as "1.5 says TEXT", "2 exits 1", "2 dies 11", "2 stopped" and "2 oom",
// parted by ";". An ending that begins with "w3" is that of the worker with RANK 3.
func play(stories []string) (all []witness) {
	for task, story := range stories {
		record := taskRecord{workers: map[int]*worker{}}
		for event := range strings.SplitSeq(story, ";") {
			when, rest, _ := strings.Cut(strings.TrimSpace(event), " ")
			at, _ := time.ParseDuration(when + "s")
			end := &record.ending
			if who, what, _ := strings.Cut(rest, " "); who[0] == 'w' {
				rank, _ := strconv.Atoi(who[1:])
				record.workers[rank] = &worker{ended: true}
				end, rest = &record.workers[rank].ending, what
			}
			verb, object, _ := strings.Cut(rest, " ")
			number, _ := strconv.Atoi(object)
			if verb == "says" {
				record.streams[0].write([]byte(object+"\n"), at, tailBytes)
				continue
			}
			*end = map[string]ending{
				"exits": {Status: syscall.WaitStatus(number << 8)}, "dies": {Status: syscall.WaitStatus(number)}, "vanishes": {Unknown: true},
				"aborts":  {Status: 9, Stopped: true, Aborted: true},
				"stopped": {Status: 15, Stopped: true}, "oom": {Status: 1 << 8, OutOfMemory: true},
			}[verb]
			end.At = at
		}
		for _, w := range record.witnesses(task) {
			w.Node = "n" + strconv.Itoa(1+task/2)
			all = append(all, w)
		}
	}
	return all
}

func TestWhoIsNamed(t *testing.T) {
	const (
		victim  = "20.1 says RuntimeError: link to 10.0.0.1:4711 went down; 20.5 exits 1"
		victim2 = "20.2 says RuntimeError: link to 10.0.0.2:99 went away; 20.4 exits 1"
		stopped = "21 stopped"
	)
	for _, c := range []struct {
		name, want string
		stories    []string
	}{
		{"the thrower exits last", "[1]", []string{victim, "20 says OSError: quota; 25 exits 1", victim2}},
		{"the thrower is ended in its exit hook", "[0]", []string{"0 says OSError: quota; 21 stopped", victim, stopped}},
		{"the thrower prints after closing", "[2]", []string{victim, victim2, "21 says KeyError: 7; 22 exits 1"}},
		{"the thrower never exits, and the others time out", "[0]", []string{
			"5 says KeyError: 7; 700 stopped", "605 says TimeoutError: no answer; 606 exits 1", "605 says TimeoutError: no answer; 606 exits 1"}},
		{"one victim", "[1]", []string{victim, "20 says error: disk full; 23 exits 1"}},
		{"plain words differ from the crowd's", "[0]", []string{"19 says bad mesh; 22 exits 1", victim, victim2}},
		{"plain words all round", "[2]", []string{"9 says peer left; 9 exits 1", "9 says peer left; 9 exits 1", "8 says bad mesh; 10 exits 1"}},
		{"a silent exit just before a complaint", "[1]", []string{victim, "20.099 exits 3"}},
		{"a kill that is seen late", "[1]", []string{victim, "20.9 dies 9", victim2}},
		{"a crash under a script", "[1]", []string{victim, "20.3 exits 139"}},
		{"victims that crash", "[0]", []string{"15 says KeyError: 7; 25 exits 1", "20 dies 11", "20 dies 11"}},
		{"a kill long after a failure", "[0]", []string{"5 exits 2", "50 dies 9"}},
		{"memory", "[2]", []string{victim, victim2, "23 oom"}},
		{"start-up warnings", "[2]", []string{
			"1 says a.py:3: UserWarning: failed to load, ImportError; 1 says   raise_error(); 21 stopped",
			"1 says [W412 10:00:00 socket.cpp:9] fatal: no IPv6; 21 stopped", "20 exits 3"}},
		{"a start-up error before silent exits", "[1]", []string{"1 says Error: no profile; 22 exits 1", "20 exits 3", "22 exits 1"}},
		{"a caught exception", "[1]", []string{"10 says ValueError: retrying; 11 says step 1; 12 says step 2; 13 says step 3; 21 stopped", "20 exits 3"}},
		{"progress that is flushed at the exit", "[0]", []string{"20 says KeyError: 7; 23 says step 1\nstep 2\nstep 3; 23 exits 1", victim}},
		{"progress about errors", "[1]", []string{"1 says error 0.3; 2 says error 0.2; 19 says error 0.1; 22 exits 1", "20 exits 3"}},
		{"MPI_Abort", "[1]", []string{"19 says error: no profile; 21 stopped", "20 says Abort(3); 20 aborts"}},
		{"a victim calls MPI_Abort", "[0]", []string{"20 dies 6", "20.1 says Fatal error in Allreduce; 20.1 aborts"}},
		{"and is heard of first", "[0]", []string{"19 says bad mesh; 20.2 exits 3", "20.1 says Fatal error in Allreduce; 20.1 aborts"}},
		{"an abort after a harmless message", "[1]", []string{"19 says error: no profile; 21 stopped", "20 says Signal: Aborted; 20 dies 6"}},
		{"all alike", "[0 1]", []string{victim, victim2}},
		{"all alike, and ended by the first", "[0 1]", []string{"1 says error: no input; 1 exits 2", "1 says error: no input; 1.1 stopped"}},
		{"a banner before silent exits", "[0 1 2]", []string{"0 says model v2; 5 exits 1", "5.01 exits 1", "5.02 exits 1"}},
		{"all crash", "[0 1]", []string{"1 dies 11", "1.1 dies 11"}},
		{"a tie", "[0 1] unsure", []string{"1 says KeyError: 7; 2 exits 1", "1.01 says OSError: quota; 2 exits 1"}},
		{"a victim, or a harmless message", "[0 1] unsure", []string{"19 says error: disk full; 21 stopped", victim}},
		{"a cancelled step", "[]", []string{"1 says KeyError: 7; 2 stopped", stopped}},
		{"a worker throws", "[3]", []string{
			"20.1 says [rank0]: IOError: link down; 20.1 says [rank1]: IOError: link down; 21 w0 exits 1; 21.1 w1 dies 15; 22 says LaunchError: failed; 22 exits 1",
			"20 says [rank3]: KeyError: 7; 20.1 says [rank2]: IOError: link down; 21 w2 exits 1; 21.1 w3 dies 15; 22 says LaunchError: failed; 22 exits 1"}},
		{"a worker is killed", "[2]", []string{victim, "20.1 w2 dies 9; 20.2 w3 dies 15; 21 says LaunchError: failed; 21 exits 1"}},
		{"a worker's status is unknown", "[2]", []string{victim, "20 w2 vanishes; 20.2 w3 vanishes; 21 says LaunchError: failed; 21 exits 1"}},
		{"a launcher is killed", "[1]", []string{victim, "20 dies 9; 20.1 w2 dies 9; 20.1 w3 dies 9"}},
	} {
		found := judge(play(c.stories))
		got := fmt.Sprint(distinct(found.first, func(w witness) int { return w.Rank }))
		if found.unsure {
			got += " unsure"
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestTheWords(t *testing.T) {
	for want, stories := range map[string][]string{
		`failed first: rank 3 on n1 (in task 1): out of memory
2 others followed; failed later: rank 0; killed as the step was ended: rank 2`: {"3 exits 1", "2 w3 dies 9; 2.1 w2 dies 15; 3 oom"},
		`failed first: rank 1 on n1: exited with status 1
  | Traceback (most recent call last):
  |   File "a.py", line 3
  | lib.BadShard: 7`: {"3 exits 0", "1 says step 1; 2 says 50%\rTraceback (most recent call last):\n  File \"a.py\", line 3\n  ^^^\nlib.BadShard: 7; 4 says bye; 5 exits 1"},
		"all 2 ranks failed alike: killed by signal 11 (Segmentation fault)": {"1 dies 11", "1 dies 11"},
		"2 ranks (0-1) on n1 failed alike: exited with status 2":             {"1 exits 2", "1 exits 2", "1 exits 0"},
	} {
		all := play(stories)
		if got := strings.Join(judge(all).describe(all, len(stories)), "\n"); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestAnyStoryFitsTenLines(t *testing.T) {
	says := rapid.SampledFrom([]string{"KeyError: 7", "error: x", "step 1", "  at f", "[rank1]: fatal", "warning", "\xff\r", strings.Repeat("fatal é\n", 99), strings.Repeat("é", 999)})
	ends := rapid.SampledFrom([]string{"exits 0", "exits 1", "exits 2", "dies 6", "dies 9", "dies 11", "stopped", "oom", "w1 dies 9; 9 exits 1"})
	story := rapid.Custom(func(t *rapid.T) (story string) {
		for at, text := range rapid.SliceOfN(says, 0, 5).Draw(t, "says") {
			story += fmt.Sprintf("%d says %s; ", at, text)
		}
		return fmt.Sprint(story, rapid.IntRange(5, 8).Draw(t, "at"), " ", ends.Draw(t, "end"))
	})
	rapid.Check(t, func(t *rapid.T) {
		stories := rapid.SliceOfN(story, 1, 20).Draw(t, "stories")
		all := play(stories)
		found := judge(all)
		if failed := slices.ContainsFunc(all, func(w witness) bool { return w.Ending.own() }); failed != (len(found.first) > 0) {
			t.Fatalf("found %+v", found)
		} else if !failed {
			return
		}
		if lines := found.describe(all, len(stories)); len(lines) > 10 || slices.ContainsFunc(lines, func(l string) bool { return len(l) > 500 }) {
			t.Fatalf("%q", lines)
		}
	})
}

func TestATailIsBoundedAndKeepsTheLastLinesWithTheirTimes(t *testing.T) {
	const limit = 64
	rapid.Check(t, func(t *rapid.T) {
		var kept tail
		var written []line
		for at, count := range rapid.SliceOfN(rapid.IntRange(1, 40), 1, 300).Draw(t, "writes") {
			var data bytes.Buffer
			for range count {
				written = append(written, line{strconv.Itoa(len(written)), time.Duration(at) * time.Second})
				data.WriteString(written[len(written)-1].text + "\n")
			}
			kept.write(data.Bytes(), time.Duration(at)*time.Second, limit)
		}
		got := kept.lines()
		if len(kept.data) > 2*limit || len(kept.marks) > mostMarks || len(got) < min(len(written), 9) || !slices.Equal(got, written[len(written)-len(got):]) {
			t.Fatalf("got %v", got)
		}
	})
}
