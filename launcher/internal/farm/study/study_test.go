package study

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/farm/share"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/text"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }

func contents(path string) string { return string(must(os.ReadFile(path))) }

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "log")
	check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func resuming(log string) Config {
	return Config{
		Farm: options.Farm{JobLog: log, Resume: true}, Title: Title{Command: "app", Work: 1}, Mode: 0o666,
		Timing: share.Timing{Beat: 40 * time.Millisecond, Patience: 1000}, Console: text.NewConsole("glaunch", io.Discard),
	}
}

func open(c Config) *Study {
	s := must(Open(context.Background(), c))
	check(s.Ready())
	return s
}

// work runs lines, four at a time, and tells what became of each. A line that is a number fails with it.
func work(s *Study, lines []string, run func(items.Item)) (verdicts []string) {
	list := func(yield func(items.Item, error) bool) {
		seen := map[string]items.ID{}
		for index, line := range lines {
			yield(items.Item{Number: index + 1, Line: line, ID: items.Hash(line) + seen[line]}, nil)
			seen[line]++
		}
	}
	slots := make(chan struct{}, 4)
	take := func(item items.Item, verdict Verdict, _ int) bool {
		verdicts = append(verdicts, fmt.Sprintf("%s:%d%s", item.Line, item.Number, [...]string{"", " before", " elsewhere", " failed elsewhere"}[verdict]))
		if verdict != Run {
			return true
		}
		slots <- struct{}{}
		go func() {
			run(item)
			status, _ := strconv.Atoi(item.Line)
			check(s.Record(items.Row{Item: item, Try: 1, Start: time.Now(), Status: status, Failed: status != 0}))
			<-slots
			s.Vacate(item, 20*time.Millisecond)
		}()
		return true
	}
	check(s.Distribute(context.Background(), Work{list, len(lines), 1, func(items.Item) float64 { return 0.25 }, take}))
	slices.Sort(verdicts)
	return verdicts
}

func runAll(c Config, lines ...string) string {
	s := open(c)
	defer func() { check(s.Close()) }()
	return strings.Join(work(s, lines, func(items.Item) {}), ", ")
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnItemKeepsItsNumberWhenTheListIsEdited(t *testing.T) {
	c := resuming(t.TempDir() + "/log")
	expect(t, runAll(c, "b", "3", "b"), "3:2, b:1, b:3")
	expect(t, runAll(c, "a", "b", "b", "b", "3", "z"), "3:2, a:7, b:1 before, b:3 before, b:4, z:6")
	check(os.RemoveAll(folderOf(c.JobLog)))
	expect(t, runAll(c, "z", "y", "3"), "3:2, y:8, z:6 before")
	check(os.Remove(c.JobLog))
	expect(t, runAll(c, "z"), "z:1")
}

func TestAnotherCommandIsRefusedUnlessItIsTheSameWork(t *testing.T) {
	c := resuming(t.TempDir() + "/log")
	runAll(c, "a")
	c.Title = Title{Command: "other", Work: 2}
	if _, err := Open(t.Context(), c); err == nil || Check(c) == nil || !strings.Contains(err.Error(), "another command, app;") {
		t.Fatalf("got %v", err)
	}
	c.SameWork = true
	expect(t, runAll(c, "a"), "a:1 before")
	c.SameWork = false
	expect(t, runAll(c, "a"), "a:1 before")
}

func TestALogIsNeverWiped(t *testing.T) {
	c := resuming(t.TempDir() + "/log")
	c.Resume = false
	for _, aside := range []string{".old1", ".old2"} {
		expect(t, runAll(c, "a"), "a:1")
		before := contents(c.JobLog)
		runAll(c)
		expect(t, contents(c.JobLog+aside), before)
	}
	s := open(c)
	defer s.Close()
	if _, err := Open(t.Context(), c); err == nil || !strings.Contains(err.Error(), "another farm is writing it") {
		t.Errorf("a second farm without --resume gets %v", err)
	}
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	for text, want := range map[string]string{
		"results": "left as it is", strings.Repeat("\n", 9000) + "results": "left as it is", titleStart + "4\n": `version "4"`,
		titleStart + "3 {\n": "damaged", titleStart + "2\ritem\r1\r": "it has version",
	} {
		log := fileWith(t, text)
		if _, err := Open(t.Context(), resuming(log)); err == nil || !strings.Contains(err.Error(), want) || contents(log) != text {
			t.Errorf("%.40q gives %v", text, err)
		}
	}
}

func TestOldLogsResumeWhole(t *testing.T) {
	for _, name := range []string{"testdata/version-1.log", "testdata/version-2.log"} {
		old := contents(name)
		log, link := fileWith(t, old+"4\t1\t2026"), t.TempDir()+"/link"
		check(os.Symlink(log, link))
		expect(t, runAll(resuming(link), "north.dat", "3", `west "é"`, "new"), `3:2, new:4, north.dat:1 before, west "é":3 before`)
		now := strings.Split(contents(log), "\n")
		for index, row := range strings.Split(old, "\n")[2:5] {
			if _, ok := items.ParseRow(now[index+2]); !ok || !strings.HasPrefix(now[index+2], row+"\t") || len(now) != 8 {
				t.Fatalf("%s became\n%s", name, contents(log))
			}
		}
	}
}

func TestTheShardsOldLogsAreTakenOverOnce(t *testing.T) {
	c := resuming(t.TempDir() + "/log")
	c.Shard = options.Shard{Index: 0, Count: 2}
	check(os.WriteFile(c.JobLog+".1", []byte(contents("testdata/version-2.log")), 0o600))
	expect(t, runAll(c, "north.dat"), "north.dat:1 before")
	check(os.Remove(c.JobLog))
	expect(t, runAll(c, "north.dat"), "north.dat:1")
}

func TestResumeFromALogCutAtAnyByte(t *testing.T) {
	c := resuming(t.TempDir() + "/log")
	runAll(c, `a"`, `a"b`)
	whole := contents(c.JobLog)
	for size := range len(whole) + 1 {
		check(os.WriteFile(c.JobLog, []byte(whole[:size]), 0o600))
		got := runAll(c, `a"`, `a"b`)
		s := open(c)
		if strings.Count(got, "before") != strings.Count(whole[:size], "done\t\"\"") || len(s.known.records) != 2 || s.known.damaged > 0 {
			t.Fatalf("cut at %d: %s; the log became\n%s", size, got, contents(c.JobLog))
		}
		check(s.Close())
	}
}

func TestResumeFromAnUntidyOrDamagedLog(t *testing.T) {
	c := resuming(t.TempDir() + "/log")
	runAll(c, "a", "b")
	whole := contents(c.JobLog)
	expect(t, runAll(resuming(fileWith(t, "\ufeff\n"+strings.ReplaceAll(whole, "\n", " \r\n\r\n"))), "a", "b"), "a:1 before, b:2 before")
	expect(t, runAll(resuming(fileWith(t, strings.Replace(whole, `"b"`, "\x00\x00", 1))), "a", "b"), "a:1 before, b:2")
	expect(t, runAll(resuming(fileWith(t, whole+strings.Repeat("\x00", 4096))), "a", "b"), "a:1 before, b:2 before")
}

func TestALateFarmJoinsInAndWaitsForTheRest(t *testing.T) {
	c, lines := resuming(t.TempDir()+"/log"), []string{"a", "b", "c", "3", "e"}
	results := c.JobLog + ".txt"
	early, started, finish, verdicts := open(c), make(chan bool, 4), make(chan bool), make(chan []string)
	go func() { verdicts <- work(early, lines, func(items.Item) { started <- true; <-finish }) }()
	for range 4 {
		<-started
	}
	late := open(c)
	if early.Afresh == late.Afresh || must(early.OutputPath(results)) != results {
		t.Error("the first farm is to empty and write the shared output")
	}
	part := must(os.OpenFile(must(late.OutputPath(results)), os.O_WRONLY|os.O_APPEND, 0))
	got := work(late, lines, func(item items.Item) {
		must(part.WriteString(item.Line))
		if snapshot := must(Look(c.JobLog)); snapshot.Farms != 2 || len(snapshot.running) != 5 {
			t.Errorf("from outside it looks like %+v", snapshot)
		}
		close(finish)
	})
	expect(t, strings.Join(got, ", "), "3:4 failed elsewhere, a:1 elsewhere, b:2 elsewhere, c:3 elsewhere, e:5")
	expect(t, strings.Join(<-verdicts, ", "), "3:4, a:1, b:2, c:3, e:5 elsewhere")
	check(errors.Join(early.Close(), part.Close(), late.Close()))
	expect(t, contents(results), "e")
	expect(t, fmt.Sprint(strings.Count(contents(c.JobLog), "\n")), "7")
}

func TestAnItemThatIsHandedBackRunsOnce(t *testing.T) {
	s, runs := open(resuming(t.TempDir()+"/log")), 0
	defer s.Close()
	list := func(yield func(items.Item, error) bool) { yield(items.Item{Number: 1, ID: 9}, nil) }
	check(s.Distribute(t.Context(), Work{list, 1, 1, func(items.Item) float64 { return 1 }, func(item items.Item, _ Verdict, _ int) bool {
		runs++
		expect(t, fmt.Sprint(item.Number), "1")
		if runs == 1 {
			s.HandBack(item, time.Second)
		} else {
			s.Vacate(item, time.Second)
		}
		return true
	}}))
	expect(t, fmt.Sprint(runs), "2")
}

const sharedItems = 20_000

// TestSharer is a farm of TestKilledSharers, which notes each item that it starts.
func TestSharer(t *testing.T) {
	log := os.Getenv("STUDY_LOG")
	if log == "" {
		return // it runs only as the child of TestKilledSharers
	}
	var lines []string
	for number := range sharedItems {
		lines = append(lines, "item"+strconv.Itoa(number))
	}
	s, ran := open(resuming(log)), must(os.OpenFile(log+".ran", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600))
	var count atomic.Int32
	work(s, lines, func(item items.Item) {
		must(ran.WriteString(item.Line + "\n"))
		if strconv.Itoa(int(count.Add(1))) == os.Getenv("STUDY_KILL") {
			check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
			select {}
		}
	})
	check(s.Close())
}

func TestKilledSharers(t *testing.T) {
	log, killed := t.TempDir()+"/log", atomic.Int32{}
	var all sync.WaitGroup
	for _, killAt := range []string{"1", "", "30", "", "300", "", "900", ""} {
		all.Go(func() {
			sharer := exec.Command(os.Args[0], "-test.run=^TestSharer$")
			sharer.Env = append(os.Environ(), "STUDY_LOG="+log, "STUDY_KILL="+killAt)
			if said, err := sharer.CombinedOutput(); sharer.ProcessState.ExitCode() < 0 {
				killed.Add(1)
			} else if err != nil {
				t.Errorf("%v: %s", err, said)
			}
		})
	}
	all.Wait()
	successes, numbers := map[string]int{}, map[int]bool{}
	check(EachRow(resuming(log), func(row items.Row) { successes[row.Line]++; numbers[row.Number] = true }))
	if again := strings.Count(contents(log+".ran"), "\n") - sharedItems; again < int(killed.Load()) || again > 4*int(killed.Load()) {
		t.Errorf("%d items ran again after %d farms of four slots were killed", again, killed.Load())
	}
	if rows := strings.Count(contents(log), "\n") - 2; len(successes) != sharedItems || rows != sharedItems || len(numbers) != sharedItems || !numbers[sharedItems] {
		t.Errorf("%d items succeeded under %d numbers, and the log has %d rows", len(successes), len(numbers), rows)
	}
}
