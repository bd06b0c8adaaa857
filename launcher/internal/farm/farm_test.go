package farm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"glaunch/launcher/internal/step"
)

func TestAsManyItemsRunAtOnceAsFitAndNoMore(t *testing.T) {
	const width = 5
	var first sync.WaitGroup
	first.Add(width)
	b := each(t, width, "", strings.Repeat("a\n", 500), func(r fakeStep) step.Result {
		if r.Item.Number <= width {
			first.Done()
			first.Wait()
		}
		return exit(0)
	})
	var launching, excess atomic.Int32
	b.Runner = runFunc(func(ctx context.Context, request *step.Request, ties step.Streams) (step.Result, error) {
		if launching.Add(1) > width {
			excess.Add(1)
		}
		defer launching.Add(-1)
		return b.Run(ctx, request, ties)
	})
	if got := b.run(); got.status != 0 || len(got.ran) != 500 || excess.Load() > 0 || got.stderr != "glaunch: 500 items: 500 succeeded\n" {
		t.Errorf("status %d, %d ran, %d too many: %s", got.status, len(got.ran), excess.Load(), got.stderr)
	}
}

func TestOutputStaysWholeAndLeavesNoFile(t *testing.T) {
	const size = 3 * (256 << 10)
	b := each(t, 3, "", "a\nb\nc\nd\ne\n", func(r fakeStep) step.Result {
		for range size / 768 {
			must(r.Stdout.Write(bytes.Repeat([]byte(r.Item.Line), 768)))
		}
		return exit(0)
	})
	spill := t.TempDir()
	t.Setenv("TMPDIR", spill)
	got := b.run()
	for _, letter := range got.ran {
		if !strings.Contains(got.stdout, strings.Repeat(letter, size)) {
			t.Errorf("the output of %s is not whole", letter)
		}
	}
	if left := must(os.ReadDir(spill)); len(got.stdout) != 5*size || len(left) > 0 {
		t.Errorf("%d bytes, and files %v", len(got.stdout), left)
	}
}

func TestSummaryNamesTheFailures(t *testing.T) {
	got := each(t, 4, "", "a\n\n3\nb\n9\n"+strings.Repeat("1\n", 11)+"c\n1\n", exitWithLine).run()
	got.expect(t, 9, "*", "glaunch: error: item 2 (\"3\") failed with status 3\nglaunch: error: item 4 (\"9\") failed with status 9\n")
	got.expect(t, 9, "*", "glaunch: error: 4 more failed: 13-15,17\nglaunch: 17 items: 3 succeeded, 14 failed\n")
}

func TestMessagesEscapeTheLineAndStartTheirOwn(t *testing.T) {
	each(t, 1, "", "\x1b[2J\n", func(r fakeStep) step.Result { return exit(must(io.WriteString(r.Stderr, "oh"))) }).run().
		expect(t, 2, "\x1b[2J", "oh\nglaunch: error: item 1 (\"\\x1b[2J\") failed")
}

func TestQuietSpeaksOnlyOfFailure(t *testing.T) {
	for list, speaks := range map[string]bool{"": false, "a\n": false, "1\n": true} {
		if got := each(t, 1, "-Q", list, exitWithLine).run(); (got.stderr != "") != speaks || (got.status != 0) != speaks {
			t.Errorf("%q: status %d, saying %q", list, got.status, got.stderr)
		}
	}
}

func TestRetriesPrintTheLastStdoutAndEveryStderr(t *testing.T) {
	tries := map[string]int{}
	got := each(t, 1, "--retries=2", "2\n9\n", func(r fakeStep) step.Result {
		tries[r.Item.Line]++
		must(fmt.Fprintf(io.MultiWriter(r.Stdout, r.Stderr), "%s.%d\n", r.Item.Line, tries[r.Item.Line]))
		return exit(must(strconv.Atoi(r.Item.Line)) - tries[r.Item.Line])
	}).run()
	got.expect(t, 6, "2 2 9 9 9", "2.1\nglaunch: item 1 (\"2\") failed with status 1; retry 1 of 2\n2.2\n")
	if got.stdout != "2.2\n9.3\n" {
		t.Errorf("stdout is %q", got.stdout)
	}
}

func piped(t *testing.T, more string, tasks program) (*bed, *os.File) {
	b := newBed(t, cluster(1, 2), "-n1 -c1 --each - "+more+" app", "", tasks)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = writer.Close(), reader.Close() })
	b.Stdin = reader
	return b, writer
}

func TestPipedListRunsUpToItsBadLine(t *testing.T) {
	b, list := piped(t, "", succeed)
	must(list.WriteString("a\nb\nc\x00\nd\n"))
	b.run().expect(t, 1, "a b", "the --each list on standard input: line 3")
}

func TestListLargerThanTheReadAhead(t *testing.T) {
	lines := 3 * readAhead / 1000
	b, list := piped(t, "", succeed)
	go func() {
		must(list.WriteString(strings.Repeat(strings.Repeat("x", 1000)+"\n", lines)))
		_ = list.Close()
	}()
	if got := b.run(); got.status != 0 || len(got.ran) != lines {
		t.Errorf("status %d after %d of %d items", got.status, len(got.ran), lines)
	}
}

func TestAListThatChangesRunsAsItWas(t *testing.T) {
	long := strings.Repeat(strings.Repeat("x", 999)+"\n", 2*(4<<20)/1000)
	for edited, want := range map[string]int{"": 0, long[:len(long)/2+1]: WorkRemains, long + "new\n": WorkRemains} {
		var edit sync.Once
		var b *bed
		b = each(t, 2, "", long, func(r fakeStep) step.Result {
			edit.Do(func() { _ = os.WriteFile(b.Invocation.Step.Farm.List, []byte(edited), 0o600) })
			return exit(999 - len(r.Item.Line))
		})
		got := b.run()
		if got.expect(t, want, "*", "has changed"); len(got.ran) != strings.Count(long, "\n") || strings.Contains(got.stderr, "failed") {
			t.Errorf("%d items ran: %s", len(got.ran), got.stderr)
		}
	}
}

func TestARefusedFarmChangesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	const log = "# glaunch job log, version 2\n1\t1\tthen\t1\t0\t\"a\"\tn1\t0\texited\t0\n"
	files := map[string]string{"out": "precious\n", "log": log, "list": "a\nlist\n", "bad": "a\nb\x00\n", "empty": ""}
	for name, text := range files {
		_ = os.WriteFile(name, []byte(text), 0o600)
	}
	_ = os.Symlink("list", "link")
	for line, want := range map[string]string{
		"--each missing -o out --joblog log":            "no such file",
		"--each . -o out --joblog log":                  "is a directory",
		"--each bad -o out --joblog log":                "line 2",
		"--each list -o out --joblog log -c2":           "CPUs",
		"--each list -o out --joblog bad":               "left as it is",
		"--each list -o out --joblog no/log":            "no such file",
		"--each list -o out -e out/x --joblog log":      "out/x",
		"--each list -o out -e out/x --joblog new":      "out/x",
		"--each list -o link --joblog log":              "is the list of items",
		"--each list -o {} --joblog log":                "item 2 (\"list\"): the output \"list\" is the list",
		"--each list -o out -e ./log --joblog log":      "is the job log",
		"--each list -o ./new --joblog new":             "is the job log",
		"--each empty --joblog empty":                   "is the list of items",
		"--each list -o out -e err.%t --joblog log":     "would overwrite",
		"--table list -o out --joblog log -J {unknown}": "no column {unknown}",
	} {
		newBed(t, cluster(1, 1), "-n1 "+line+" app", "", succeed).run().expect(t, 1, "", want)
		for name, text := range files {
			if contents(name) != text {
				t.Fatalf("%s changed %s", line, name)
			}
		}
		if names := must(filepath.Glob("*")); len(names) != len(files)+1 {
			t.Fatalf("%s left %q", line, names)
		}
	}
}

func TestStepThatCannotBeBookedIsReportedOnce(t *testing.T) {
	b := each(t, 4, "", numbers(100), succeed)
	b.Runner = runFunc(func(context.Context, *step.Request, step.Streams) (step.Result, error) {
		return step.Result{}, errors.New("gave up")
	})
	if got := b.run(); got.status != 1 || got.stderr != "glaunch: error: gave up\n" {
		t.Errorf("status %d, saying %q", got.status, got.stderr)
	}
}

func TestLostOutputFailsTheFarmAndIsNotLogged(t *testing.T) {
	log := fileWith(t, "")
	b := each(t, 1, "--joblog="+log, "a\nb\n", echo)
	b.Stdout = writable(t, "/dev/full")
	if b.run().expect(t, 1, "a", "the output of item 1 (\"a\") is lost"); strings.Count(contents(log), "\n") != 2 {
		t.Errorf("the log is %q", contents(log))
	}
}

func TestFailedSpillFailsTheFarm(t *testing.T) {
	b := each(t, 1, "", "a\nb\n", func(r fakeStep) step.Result {
		_, _ = r.Stdout.Write(make([]byte, 1<<20))
		return exit(0)
	})
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	b.run().expect(t, 1, "a", "set TMPDIR")
}

func TestAFarmNarrowsWhenItemsCannotStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		got := each(t, 16, "", numbers(100), func(fakeStep) step.Result {
			defer running.Add(-1)
			if running.Add(1) > 5 {
				return starve()
			}
			time.Sleep(time.Second)
			return exit(0)
		}).run()
		if got.expect(t, 0, "*", "100 succeeded"); strings.Count(got.stderr, "run at once") != 1 || len(got.ran) > 150 {
			t.Errorf("%d attempts: %s", len(got.ran), got.stderr)
		}
		each(t, 2, "", "a\n", func(fakeStep) step.Result { return starve() }).run().expect(t, 1, "a a", "(no-resources)")
	})
}

func TestShardsSplitTheList(t *testing.T) {
	log, shared := t.TempDir()+"/log", fileWith(t, "stale\n")
	for index, want := range []string{"a d", "b e", "c"} {
		options := fmt.Sprintf("--shard=%d/3 --joblog=%s --resume -o %s", index, log, shared)
		each(t, 1, options, "a\nb\n\nc\nd\ne\n", echo).run().expect(t, 0, want, "")
		each(t, 1, options, "a\nb\n\nc\nd\ne\n", succeed).run().expect(t, 0, "", "done before")
		each(t, 1, strings.Replace(options, "--resume", "", 1), "a\nb\n\nc\nd\ne\n", echo).run().expect(t, 0, want, "")
	}
	if got := contents(log + ".1"); !strings.Contains(got, "\n5\t1\t") || strings.Count(contents(shared), "\n") != 2*5 {
		t.Errorf("the second log is %q, and the output %q", got, contents(shared))
	}
}

func TestPendingItemsAreAnnounced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := each(t, 2, "", numbers(5), func(fakeStep) step.Result { time.Sleep(time.Minute); return exit(0) })
		if b.run(); fmt.Sprint(b.ledger.announced) != "[3 1 0]" {
			t.Errorf("announced %v", b.ledger.announced)
		}
	})
}

func BenchmarkItem(b *testing.B) {
	farm := each(b, 2, "-Q --joblog="+fileWith(b, ""), strings.Repeat("inputs/sample-000001.dat\n", b.N), succeed)
	b.ResetTimer()
	if got := farm.run(); got.status != 0 {
		b.Fatal(got.stderr)
	}
}
