package farm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"glaunch/launcher/internal/options"
)

type launch = func(ctx context.Context, item Item, stdout, stderr io.Writer) (int, error)

type outcome struct {
	status         int
	stdout, stderr string
	ran            []string // sorted
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fileWith(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func writable(t testing.TB, path string) *os.File {
	file := must(os.OpenFile(path, os.O_WRONLY, 0))
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func contents(path string) string { return string(must(os.ReadFile(path))) }

func configFor(t testing.TB, list string, width int, run launch) Config {
	return Config{Options: options.Farm{List: fileWith(t, list)}, Width: width, Launch: run}
}

func runFarm(ctx context.Context, t testing.TB, config Config) (result outcome) {
	stdout, stderr := fileWith(t, ""), fileWith(t, "")
	if config.Stderr = writable(t, stderr); config.Stdout == nil {
		config.Stdout = writable(t, stdout)
	}
	var mutex sync.Mutex
	inner := config.Launch
	config.Launch = func(ctx context.Context, item Item, stdout, stderr io.Writer) (int, error) {
		mutex.Lock()
		result.ran = append(result.ran, item.Line)
		mutex.Unlock()
		return inner(ctx, item, stdout, stderr)
	}
	result.status = Run(ctx, config)
	result.stdout, result.stderr = contents(stdout), contents(stderr)
	slices.Sort(result.ran)
	return result
}

func (o outcome) expect(t *testing.T, status int, ran, message string) {
	t.Helper()
	if o.status != status || strings.Join(o.ran, " ") != ran || !strings.Contains(o.stderr, message) {
		t.Errorf("status %d after %q, saying:\n%s\nwant %d after %q, saying %q", o.status, o.ran, o.stderr, status, ran, message)
	}
}

func succeed(context.Context, Item, io.Writer, io.Writer) (int, error) { return 0, nil }

// exitWithLine fails the lines that are numbers.
func exitWithLine(_ context.Context, item Item, _, _ io.Writer) (int, error) {
	status, _ := strconv.Atoi(item.Line)
	return status, nil
}

func echo(_ context.Context, item Item, stdout, _ io.Writer) (int, error) {
	_, _ = io.WriteString(stdout, item.Line+"\n")
	return 0, nil
}

func TestWidthItemsRunAtOnceAndNoMore(t *testing.T) {
	const width = 5
	var running, excess atomic.Int32
	var first sync.WaitGroup
	first.Add(width)
	got := runFarm(t.Context(), t, configFor(t, strings.Repeat("a\n", 500), width, func(_ context.Context, item Item, _, _ io.Writer) (int, error) {
		if running.Add(1) > width {
			excess.Add(1)
		}
		defer running.Add(-1)
		if item.Number <= width {
			first.Done()
			first.Wait()
		}
		return 0, nil
	}))
	if got.status != 0 || len(got.ran) != 500 || excess.Load() > 0 || got.stderr != "glaunch: 500 items: 500 succeeded\n" {
		t.Errorf("status %d, %d ran, %d too many: %s", got.status, len(got.ran), excess.Load(), got.stderr)
	}
}

func TestOutputStaysWholeAndLeavesNoFile(t *testing.T) {
	const size = 3 * mostPerStream
	config := configFor(t, "a\nb\nc\nd\ne\n", 3, func(_ context.Context, item Item, stdout, _ io.Writer) (int, error) {
		for range size / 768 {
			must(stdout.Write(bytes.Repeat([]byte(item.Line), 768)))
		}
		return 0, nil
	})
	spill := t.TempDir()
	t.Setenv("TMPDIR", spill)
	got := runFarm(t.Context(), t, config)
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
	got := runFarm(t.Context(), t, configFor(t, "a\n\n3\nb\n9\n"+strings.Repeat("1\n", 11)+"c\n1\n", 4, exitWithLine))
	for _, want := range []string{
		"glaunch: error: item 2 (\"3\") failed with status 3\nglaunch: error: item 4 (\"9\") failed with status 9\n",
		"glaunch: error: 4 more failed: 13-15,17\nglaunch: 17 items: 3 succeeded, 14 failed\n",
	} {
		if got.status != 9 || !strings.Contains(got.stderr, want) {
			t.Errorf("status %d, saying:\n%s\nwant 9, saying:\n%s", got.status, got.stderr, want)
		}
	}
}

func TestMessagesEscapeTheLineAndStartTheirOwn(t *testing.T) {
	config := configFor(t, "\x1b[2J\n", 1, func(_ context.Context, _ Item, _, stderr io.Writer) (int, error) {
		return must(io.WriteString(stderr, "oh")), nil
	})
	runFarm(t.Context(), t, config).expect(t, 2, "\x1b[2J", "oh\nglaunch: error: item 1 (\"\\x1b[2J\") failed")
}

func TestQuietSpeaksOnlyOfFailure(t *testing.T) {
	for list, speaks := range map[string]bool{"": false, "a\n": false, "1\n": true} {
		config := configFor(t, list, 1, exitWithLine)
		config.Quiet = true
		if got := runFarm(t.Context(), t, config); (got.stderr != "") != speaks || (got.status != 0) != speaks {
			t.Errorf("%q: status %d, saying %q", list, got.status, got.stderr)
		}
	}
}

func TestRetriesPrintTheLastStdoutAndEveryStderr(t *testing.T) {
	tries := map[string]int{}
	config := configFor(t, "2\n9\n", 1, func(_ context.Context, item Item, stdout, stderr io.Writer) (int, error) {
		tries[item.Line]++
		must(fmt.Fprintf(io.MultiWriter(stdout, stderr), "%s.%d\n", item.Line, tries[item.Line]))
		return must(strconv.Atoi(item.Line)) - tries[item.Line], nil
	})
	config.Options.Retries = 2
	got := runFarm(t.Context(), t, config)
	got.expect(t, 6, "2 2 9 9 9", "2.1\nglaunch: item 1 (\"2\") failed with status 1; retry 1 of 2\n2.2\n")
	if got.stdout != "2.2\n9.3\n" {
		t.Errorf("stdout is %q", got.stdout)
	}
}

func TestBadListStartsNothing(t *testing.T) {
	config := configFor(t, "a\nb\x00\n", 1, succeed)
	runFarm(t.Context(), t, config).expect(t, 1, "", "line 2")
	config.Options.List = t.TempDir()
	runFarm(t.Context(), t, config).expect(t, 1, "", "is a directory")
	config.Options.List += "/missing"
	runFarm(t.Context(), t, config).expect(t, 1, "", "no such file")
}

func TestPipedListRunsUpToItsBadLine(t *testing.T) {
	config := Config{Options: options.Farm{List: "-"}, Stdin: strings.NewReader("a\nb\nc\x00\nd\n"), Launch: succeed}
	runFarm(t.Context(), t, config).expect(t, 1, "a b", "line 3 of the --each list standard input")
}

func TestListLargerThanTheReadAhead(t *testing.T) {
	lines := 3 * readAhead / 1000
	list := strings.NewReader(strings.Repeat(strings.Repeat("x", 1000)+"\n", lines))
	got := runFarm(t.Context(), t, Config{Options: options.Farm{List: "-"}, Stdin: list, Width: 2, Launch: succeed})
	if got.status != 0 || len(got.ran) != lines {
		t.Errorf("status %d after %d of %d items", got.status, len(got.ran), lines)
	}
}

func TestStopDoesNotWaitForAnOpenPipe(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reader, writer := io.Pipe()
	defer func() { _ = writer.Close() }()
	go func() { _, _ = io.WriteString(writer, "a\n") }()
	got := runFarm(ctx, t, Config{Options: options.Farm{List: "-"}, Stdin: reader, Width: 2,
		Launch: func(context.Context, Item, io.Writer, io.Writer) (int, error) { cancel(); return 0, nil }})
	got.expect(t, 1, "a", "stopped before the end of the list: 1 succeeded")
}

func TestStopWaitsForRunningItemsAndStartsNoMore(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var started sync.WaitGroup
	started.Add(3)
	go func() { started.Wait(); cancel() }()
	config := configFor(t, "a\n143\nwaits\nd\ne\n", 3, func(ctx context.Context, item Item, stdout, stderr io.Writer) (int, error) {
		started.Done()
		if <-ctx.Done(); item.Line == "waits" {
			return 0, ctx.Err()
		}
		return exitWithLine(ctx, item, stdout, stderr)
	})
	config.Options.Retries = 5
	runFarm(ctx, t, config).expect(t, 143, "143 a waits", "status 143\nglaunch: 5 items: 1 succeeded, 1 failed, 3 not run\n")
}

func TestImpossibleStepIsReportedOnce(t *testing.T) {
	got := runFarm(t.Context(), t, configFor(t, strings.Repeat("a\n", 100), 4, func(context.Context, Item, io.Writer, io.Writer) (int, error) {
		return 0, errors.New("too big")
	}))
	if got.status != 1 || len(got.ran) > 4 || got.stderr != "glaunch: error: too big\n" {
		t.Errorf("status %d after %d items, saying %q", got.status, len(got.ran), got.stderr)
	}
}

func TestLostOutputFailsTheFarmAndIsNotLogged(t *testing.T) {
	config := configFor(t, "a\nb\n", 1, echo)
	config.Stdout, config.Options.JobLog = writable(t, "/dev/full"), fileWith(t, "")
	runFarm(t.Context(), t, config).expect(t, 1, "a", "the output of item 1 (\"a\") is lost")
	if log := contents(config.Options.JobLog); log != logHeader {
		t.Errorf("the log is %q", log)
	}
}

func TestFailedSpillFailsTheFarm(t *testing.T) {
	config := configFor(t, "a\nb\n", 1, func(_ context.Context, _ Item, stdout, _ io.Writer) (int, error) {
		_, _ = stdout.Write(make([]byte, mostPerStream+1))
		return 0, nil
	})
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	runFarm(t.Context(), t, config).expect(t, 1, "a", "set TMPDIR")
}

func BenchmarkItem(b *testing.B) {
	for name, log := range map[string]string{"bare": "", "logged": fileWith(b, "")} {
		b.Run(name, func(b *testing.B) {
			config := configFor(b, strings.Repeat("inputs/sample-000001.dat\n", b.N), 2, succeed)
			config.Stdout, config.Stderr, config.Options.JobLog = writable(b, os.DevNull), writable(b, os.DevNull), log
			b.ResetTimer()
			if status := Run(b.Context(), config); status != 0 {
				b.Fatal(status)
			}
		})
	}
}
