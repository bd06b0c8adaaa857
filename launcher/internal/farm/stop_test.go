package farm

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"

	"golang.org/x/sys/unix"
)

// signalAfter sends a signal on a synctest's clock.
func (b *bed) signalAfter(wait time.Duration, signal protocol.Signal) *bed {
	time.AfterFunc(wait, func() { b.signals <- signal })
	return b
}

// polite takes a minute, and ends early with success at any signal.
func polite(r fakeStep) step.Result {
	select {
	case <-r.Signals:
	case <-time.After(time.Minute):
	}
	return exit(0)
}

func TestWhatWasCutShortIsNotDone(t *testing.T) {
	for _, c := range []struct {
		options string
		signal  protocol.Signal
		status  int
		message string
	}{
		{"", toLauncher(unix.SIGTERM), 143, "stopped by SIGTERM"},
		{"", toJob(unix.SIGTERM), 143, "stopped by SIGTERM"},
		{"", toLauncher(unix.SIGINT), 130, "stopped by SIGINT"},
		{"--drain=USR1", toLauncher(unix.SIGUSR1), WorkRemains, "work remains: drained by SIGUSR1"},
		{"--drain=USR1", toJob(unix.SIGUSR1), WorkRemains, "work remains"},
		{"--drain=TERM", toLauncher(unix.SIGTERM), WorkRemains, "work remains"},
	} {
		synctest.Test(t, func(t *testing.T) {
			log := fileWith(t, "")
			options := c.options + " --retries=3 --resume --joblog=" + log
			got := each(t, 2, options, "a\nb\nc\nd\ne\n", polite).signalAfter(90*time.Second, c.signal).run()
			got.expect(t, c.status, "a b c d", c.message)
			got.expect(t, c.status, "a b c d", "5 items: 2 succeeded, 2 interrupted, 1 not run")
			if strings.Count(contents(log), "\tinterrupted\t") != 2 {
				t.Errorf("the log is\n%s", contents(log))
			}
			each(t, 2, options, "a\nb\nc\nd\ne\n", succeed).run().expect(t, 0, "c d e", "2 done before")
		})
	}
}

func TestOtherSignalsOnlyReachTheItems(t *testing.T) {
	for options, number := range map[string]syscall.Signal{"": unix.SIGUSR1, "--drain=USR1": unix.SIGUSR2, "--ignore-signals=TERM": unix.SIGTERM} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			each(t, 1, options, "a\nb\n", polite).signalAfter(time.Second, protocol.LauncherSignal(number, []syscall.Signal{unix.SIGTERM})).run().expect(t, 0, "a b", "2 succeeded")
			if took := time.Since(start); took != 61*time.Second {
				t.Errorf("%v: the farm took %v", number, took)
			}
		})
	}
}

func TestAnItemCanBeTheFirstToHearOfTheJobsEnd(t *testing.T) {
	each(t, 1, "--retries=1", "a\nb\n", func(fakeStep) step.Result {
		outcome := exit(0)
		outcome.JobSignals = []protocol.Signal{toJob(unix.SIGTERM)}
		return outcome
	}).run().expect(t, 143, "a", "0 succeeded, 1 interrupted, 1 not run")
}

func TestAnItemThatEndedJustBeforeTheJobsSignalIsNotDone(t *testing.T) {
	for _, list := range []string{"a\nb\n", "a\nb\nc\n", "a\n7\nc\n"} {
		synctest.Test(t, func(t *testing.T) {
			log := fileWith(t, "")
			options := "--drain=USR1 --resume --joblog=" + log
			b := each(t, 1, options, list, func(r fakeStep) step.Result { time.Sleep(160 * time.Millisecond); return exitWithLine(r) })
			b.SignalLag = 100 * time.Millisecond
			got := b.signalAfter(333*time.Millisecond, toJob(unix.SIGUSR1)).run()
			rest := strings.Fields(list)[1:]
			if got.expect(t, WorkRemains, "*", fmt.Sprintf("1 succeeded, %d interrupted\n", len(rest))); strings.Count(contents(log), "\tinterrupted\t") != len(rest) {
				t.Errorf("the log is\n%s", contents(log))
			}
			each(t, 1, options, list, succeed).run().expect(t, 0, strings.Join(rest, " "), "1 done before")
		})
	}
}

func TestNoItemFollowsALongOneThatTheJobsSignalHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := each(t, 1, "", "a\nb\n", polite)
		b.SignalLag = 100 * time.Millisecond
		b.signalAfter(time.Minute+50*time.Millisecond, toJob(unix.SIGTERM)).run().expect(t, 143, "a", "1 interrupted, 1 not run")
	})
}

func TestAnItemThatCatchesItsTimeLimitHasFailed(t *testing.T) {
	each(t, 1, "", "a\n", func(fakeStep) step.Result { return ending(0, protocol.TimedOut) }).run().expect(t, 143, "a", "failed with status 143 (time-limit)")
}

func TestStopCallsOffTheItemsThatWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := each(t, 2, "", "a\nb\n", polite)
		b.occupy(2)
		b.signalAfter(time.Second, toLauncher(unix.SIGHUP)).run().expect(t, 129, "", "2 not run")
	})
}

func TestABlockedFarmObeysSignals(t *testing.T) {
	for _, blocked := range []string{"list", "rest of the list", "output"} {
		t.Run(blocked, func(t *testing.T) {
			t.Parallel()
			var b *bed
			b, list := piped(t, "-Q", func(r fakeStep) step.Result {
				must(r.Stdout.Write(make([]byte, 200<<10)))
				b.signals <- toLauncher(unix.SIGTERM)
				return exit(0)
			})
			if blocked == "output" {
				unread, writer, _ := os.Pipe()
				defer unread.Close()
				b.Stdout = writer
			}
			if blocked == "list" {
				go func() { b.signals <- toLauncher(unix.SIGTERM) }()
			} else {
				must(list.WriteString("a\n"))
			}
			b.run().expect(t, 143, "*", "")
		})
	}
}

func TestHalt(t *testing.T) {
	list := "a\n1\nb\n2\n3\n4\nc\nd\ne\nf\n"
	each(t, 1, "--halt=2", list, exitWithLine).run().expect(t, 2, "1 2 a b", "stopped by --halt, after 2 failed items")
	each(t, 1, "--halt=30%", list, exitWithLine).run().expect(t, 3, "1 2 3 a b", "2 succeeded, 3 failed, 5 not run")
	each(t, 1, "--halt=50%", list, exitWithLine).run().expect(t, 4, "*", "6 succeeded, 4 failed\n")
	each(t, 1, "--halt=1 --retries=1", list, exitWithLine).run().expect(t, 1, "1 1 a", "--halt")
}

func TestItemsThatCannotEndInTimeAreLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const table = "minutes,status\n4,0\n30,0\n4,7\n4,0\n1,0\n"
		b := newBed(t, cluster(1, 1), "-n1 --table LIST -t {minutes} app {status}", table, func(r fakeStep) step.Result {
			time.Sleep(r.Request.TimeLimit - time.Second)
			return exit(int(r.Request.Components[0].Command[1][0] - '0'))
		})
		end := time.Now().Add(10 * time.Minute)
		b.JobEnd = func() time.Time { return end }
		got := b.run()
		got.expect(t, WorkRemains, "*", "5 items: 2 succeeded, 1 failed, 2 left for the next job")
		got.expect(t, WorkRemains, "*", "work remains: the job ends too soon for the time limit of 2 items, starting with item 2")
	})
}

func TestAnItemThatWaitsTooLongIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, end := each(t, 1, "-t 5", "a\n", succeed), time.Now().Add(10*time.Minute)
		b.JobEnd = func() time.Time { return end }
		b.occupy(1)
		b.run().expect(t, WorkRemains, "", "1 left for the next job")
	})
}

func TestAnItemsOwnStatusNeverSaysThatWorkRemains(t *testing.T) {
	each(t, 1, "--drain=USR1", "75\n", exitWithLine).run().expect(t, 1, "75", "status 75")
	each(t, 1, "", "75\n", exitWithLine).run().expect(t, 75, "75", "status 75")
}
