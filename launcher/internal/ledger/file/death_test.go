package file

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/queue"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/statedir"
)

// TestLauncherProcess is no test: it is the process that the others kill.
func TestLauncherProcess(t *testing.T) {
	cpus, err := strconv.Atoi(os.Getenv("LEDGER_TEST_CPUS"))
	if err != nil {
		return // it runs only as another test's child
	}
	file, err := Open(os.Getenv("LEDGER_TEST_DIR"), nil)
	must(t, err)
	_, err = file.Book(t.Context(), application(cluster(1, 3, 0), cpus, marked(process.StepKey(os.Getpid()), 0)), nil)
	must(t, err)
	time.Sleep(time.Minute)
}

// spawn returns a launcher that has booked or queued.
func (f *fixture) spawn(cpus int) *os.Process {
	id := f.snapshot().NextID
	command := exec.Command(os.Args[0], "-test.run=^TestLauncherProcess$")
	command.Env = append(os.Environ(), "LEDGER_TEST_DIR="+string(f.dir), "LEDGER_TEST_CPUS="+strconv.Itoa(cpus))
	must(f.t, command.Start())
	f.t.Cleanup(func() { kill(command.Process) })
	eventually(f.t, "the launcher applies", func() bool { return f.snapshot().NextID > id })
	return command.Process
}

func kill(victim *os.Process) {
	_ = victim.Kill()
	_, _ = victim.Wait()
}

// stop holds the lock meanwhile, so that the process is not stopped with it.
func (f *fixture) stop(victim *os.Process) {
	must(f.t, f.transact(f.t.Context(), func(*queue.Queue, func() error) error {
		must(f.t, victim.Signal(syscall.SIGSTOP))
		_, err := syscall.Wait4(victim.Pid, nil, syscall.WUNTRACED, nil)
		return err
	}))
}

// promptly tells a start that followed an event from one that the waiter's notice brought about.
func promptly(q *queuedStep) {
	q.t.Helper()
	select {
	case <-q.done:
		must(q.t, q.err)
	case <-time.After(noticeAfter - 500*time.Millisecond):
		q.t.Fatal("the waiter missed a death")
	}
}

func TestResourcesPassOnOnlyAfterTheSweep(t *testing.T) {
	swept, finish := make(chan process.StepKey, 10), make(chan struct{})
	f := openFixture(t, t.TempDir(), cluster(1, 3, 0), func(key process.StepKey, _ []string) error {
		swept <- key
		<-finish
		return nil
	})
	victim := f.spawn(3)
	waiter, pid := f.queue(1), victim.Pid
	kill(victim)
	if key := receive(t, swept); key != process.StepKey(pid) {
		t.Errorf("swept key %d, want %d", key, pid)
	}
	f.expectWaiting(waiter) // which also shows that the lock is free
	close(finish)
	waiter.started()
	if records := f.ended(); len(records) != 1 || !records[0].Lost || records[0].Status != 137 {
		t.Errorf("the history has %+v", records)
	}
}

func TestAFailedSweepIsTriedAgain(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	f := openFixture(t, t.TempDir(), cluster(1, 3, 0), func(process.StepKey, []string) error {
		if !mended.Load() {
			return errors.New("node is down")
		}
		return nil
	})
	kill(f.spawn(3))
	expectError(t, f.Reap(), "step 0 keeps its resources")
	waiter := f.queue(1)
	if steps, _ := f.Steps(); steps[0].State != ledger.Orphaned {
		t.Errorf("step 0 is %s", steps[0].State)
	}
	mended.Store(true)
	waiter.started()
}

func TestTheDeadDoNotTurnAStepAway(t *testing.T) {
	f := newFixture(t, cluster(1, 3, 0))
	holder, waiter := f.spawn(3), f.spawn(3)
	kill(waiter)
	kill(holder)
	must(t, syscall.Mkfifo(string(f.dir)+"/wait-2", 0o600)) // of one that died before it was entered
	if usage, err := f.Usage(); err != nil || len(usage.Held) != 0 {
		t.Errorf("got %+v, %v", usage, err)
	}
	f.end(f.run(3))
	if fifos, _ := filepath.Glob(string(f.dir) + "/wait-*"); len(fifos) != 0 {
		t.Errorf("left %v", fifos)
	}
}

func TestADeadWaitersClaimLapses(t *testing.T) {
	f := newFixture(t, cluster(1, 3, 0))
	f.run(1)
	victims := []*os.Process{f.spawn(3), f.spawn(3), f.spawn(3)}
	small := f.queue(1)
	for _, victim := range victims {
		kill(victim)
	}
	promptly(small)
}

func TestAWaiterThatMovesUpWatchesTheHolders(t *testing.T) {
	f := newFixture(t, cluster(1, 3, 0))
	holder := f.spawn(3)
	ahead := []*queuedStep{f.queue(1), f.queue(1), f.queue(1)}
	last := f.queue(1)
	for _, q := range ahead {
		q.cancel()
		_ = q.outcome()
	}
	kill(holder)
	promptly(last)
}

func TestAStoppedWaiterKeepsOnlyItsOwnGrant(t *testing.T) {
	f := newFixture(t, cluster(1, 3, 0))
	holder, stopped := f.spawn(3), f.spawn(2)
	second, third := f.queue(1), f.queue(2)
	f.stop(stopped)
	kill(holder)
	promptly(second)
	if steps, _ := f.Steps(); steps[0].State != ledger.Starting || steps[0].PID != stopped.Pid {
		t.Errorf("the stopped step is %+v", steps[0])
	}
	f.expectWaiting(third)
	kill(stopped)
	promptly(third)
}

// One process may keep a file open for each of several launchers, so no process ends when one of them does.
func TestWaitersTakeOverASweepThatFailed(t *testing.T) {
	f := newFixture(t, cluster(1, 1, 0))
	proxy, err := Open(string(f.dir), nil)
	must(t, err)
	_, err = proxy.Book(t.Context(), application(f.job, 1), nil)
	must(t, err)
	waiter := f.queue(1)
	must(t, proxy.Close())
	_ = openFixture(t, string(f.dir), f.job, func(process.StepKey, []string) error { return errors.New("node is down") }).Reap()
	promptly(waiter)
}

func TestStepsGoOnWhereNoFolderCanBeMadeAgain(t *testing.T) {
	parent := t.TempDir()
	must(t, os.MkdirAll(parent+"/base/job", 0o700))
	f, heard := openFixture(t, parent+"/base/job", cluster(1, 1, 0), nil), make(chan protocol.Signal)
	holder, early := f.run(1), f.queue(1)
	must(t, errors.Join(os.RemoveAll(parent+"/base"), os.Symlink("nowhere", parent+"/base")))

	newcomer := openFixture(t, parent+"/base/job", f.job, nil)
	late := newcomer.queue(1)
	must(t, errors.Join(f.Listen(holder.StepID, func(signal protocol.Signal) { heard <- signal }), newcomer.Signal(holder.StepID, protocol.Signal{Number: syscall.SIGUSR1})))
	receive(t, heard)
	f.end(holder)
	promptly(early)
	f.end(early.booking)
	promptly(late)
	_, err := f.History()
	expectError(t, err, statedir.Variable)
}

func TestKillSweepsTheNodesThatAreUp(t *testing.T) {
	var swept []any
	f := openFixture(t, t.TempDir(), cluster(3, 1, 0), func(key process.StepKey, nodes []string) error {
		swept = append(swept, key, nodes)
		return nil
	})
	step := f.run(1, marked(7, 0), func(r *protocol.BookingRequest) { r.Requests[0].Tasks.Value = 3 })
	must(t, errors.Join(f.SetHealth(protocol.Health{Generation: 1, Down: []string{"n2"}}), f.Signal(step.StepID, protocol.UserCancel(syscall.SIGTERM)), f.Signal(step.StepID, protocol.UserCancel(syscall.SIGKILL))))
	if diff := cmp.Diff([]any{process.StepKey(7), []string{"n1", "n3"}}, swept); diff != "" {
		t.Error(diff)
	}
}

func TestAFolderThatOthersCanChangeIsNeverRead(t *testing.T) {
	base := t.TempDir() + "/base"
	must(t, os.MkdirAll(base+"/job", 0o700))
	first, err := Open(base+"/job", nil)
	must(t, err)
	_, err = first.Book(t.Context(), application(cluster(1, 1, 0), 1), nil)
	must(t, errors.Join(err, os.RemoveAll(base), os.MkdirAll(base+"/job", 0o700), os.Chmod(base, 0o777)))
	if usage, err := Peek(base + "/job"); err != nil || len(usage.Held) != 1 {
		t.Errorf("the deleted ledger was not joined: %+v, %v", usage, err)
	}
	must(t, first.Close())
	_, err = Open(base+"/job", nil)
	expectError(t, err, "every user may write")
	if files, _ := os.ReadDir(base + "/job"); len(files) > 0 {
		t.Errorf("%v was made there", files)
	}
}
