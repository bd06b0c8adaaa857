package process

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine/idset"
)

var supervisor = sync.OnceValue(func() *Supervisor { AdoptOrphans(); return NewSupervisor() })

// start runs a shell script with the given settings, and returns its output.
func start(t *testing.T, command Command, script string) (pid int, output *bufio.Reader, ended chan Exit) {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { reader.Close() })
	defer writer.Close()
	command.Path, command.Args, command.Env = "/bin/sh", []string{"sh", "-c", script}, os.Environ()
	command.Files = []int{0, int(writer.Fd()), 2}
	ended = make(chan Exit, 1)
	if pid, err = supervisor().Start(command, func(exit Exit) { ended <- exit }); err != nil {
		t.Error(err)
	}
	return pid, bufio.NewReader(reader), ended
}

func TestEveryConcurrentChildStartsWithItsOwnSettings(t *testing.T) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	var cpus []int
	for cpu := range 1024 {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	var children sync.WaitGroup
	for index := range 50 {
		children.Go(func() {
			cpu := cpus[index%len(cpus)]
			command := Command{CPUs: idset.Of(cpu), PIDVariable: "ME", Umask: &index, Dir: "/", Limits: []Limit{{unix.RLIMIT_NOFILE, uint64(100 + index)}}}
			pid, output, ended := start(t, command, `echo $ME $(umask) $(ulimit -n) $(pwd) $(grep Cpus_allowed_list /proc/$$/status); exit 3`)
			got, _ := io.ReadAll(output)
			if want := fmt.Sprintf("%d %04o %d / Cpus_allowed_list: %d\n", pid, index, 100+index, cpu); string(got) != want {
				t.Errorf("got %q, want %q", got, want)
			}
			if status := ShellStatus((<-ended).Status); status != 3 {
				t.Errorf("status %d", status)
			}
		})
	}
	children.Wait()
}

func TestAChildThatCannotBeSetUpSaysWhy(t *testing.T) {
	for want, command := range map[string]Command{
		"execve(): /no/such: No such file": {Path: "/no/such"},
		"cannot enter /no/such":            {Path: "/bin/true", Dir: "/no/such"},
		"cannot bind to CPUs 8000":         {Path: "/bin/true", CPUs: idset.Of(8000)},
	} {
		if _, err := supervisor().Run(command, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEnvironmentLayers(t *testing.T) {
	env := NewEnvironment([]string{"A=1", "B=2", "C=3"}, []string{"B", "A=4=5"})
	if got := strings.Join(env.With([]string{"C", "D=", "B=6"}), " "); got != "A=4=5 B=6 D=" {
		t.Error(got)
	}
	if got := strings.Join(env.With(nil), " "); got != "A=4=5 C=3" {
		t.Error(got)
	}
}

func shell(script string) Command {
	return Command{Path: "/bin/sh", Args: []string{"sh", "-c", script}, Env: os.Environ()}
}

func TestFilesLandOnTheirNumbers(t *testing.T) {
	file, err := MemoryFile([]byte("placed"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	fd := int(file.Fd())
	command := shell(`cat /proc/$$/fd/200 /proc/$$/oom_score_adj; readlink /proc/$$/fd/0; ls /proc/$$/fd`)
	command.Extra, command.OOMScore = []Placement{{fd, 200}}, 1000
	if got, err := supervisor().Output(command, 0); string(got) != "placed1000\n/dev/null\n0\n1\n2\n200\n" {
		t.Errorf("%q, %v", got, err)
	}
}

func TestOutputTellsFailures(t *testing.T) {
	got, err := supervisor().Output(shell("echo some; echo why >&2; exit 3"), 0)
	if failure, _ := errors.AsType[*Failure](err); string(got) != "some\n" || failure == nil || *failure != (Failure{3, "why"}) {
		t.Errorf("%q, %v", got, err)
	}
	if _, err := supervisor().Output(shell("exec sleep 100"), time.Millisecond); !errors.Is(err, ErrTimeLimit) {
		t.Error(err)
	}
}

// The runtime has no documented way to the limit that it raised.
func TestChildrenGetTheLimitOnFilesThatWeWereGiven(t *testing.T) {
	if os.Getenv("GIVEN") != "" {
		got, _ := supervisor().Output(shell("ulimit -n"), 0)
		fmt.Printf("limit %s", got)
		return
	}
	command := shell(`ulimit -Sn 123; GIVEN=1 exec $EMULATOR "$0" -test.run=LimitOnFiles`)
	command.Args = append(command.Args, os.Args[0])
	if got, err := supervisor().Output(command, 0); !strings.Contains(string(got), "limit 123\n") {
		t.Errorf("%q, %v", got, err)
	}
}

// A lease makes execve wait, as a slow file system does.
func TestAnExecThatHangsHoldsUpNothingElse(t *testing.T) {
	path := t.TempDir() + "/slow"
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	supervisor()
	lease, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		_, err = unix.FcntlInt(uintptr(lease), unix.F_SETLEASE, unix.F_WRLCK)
	}
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() {
		_, err := supervisor().Run(Command{Path: path, Args: []string{path}}, 0)
		ended <- err
	}()
	for kind := unix.F_WRLCK; kind == unix.F_WRLCK; runtime.Gosched() {
		kind, _ = unix.FcntlInt(uintptr(lease), unix.F_GETLEASE, 0)
	}
	runtime.GC()
	if got, err := supervisor().Output(shell("(true &); echo other"), 0); string(got) != "other\n" {
		t.Errorf("%q, %v", got, err)
	}
	select {
	case err := <-ended:
		t.Fatal("the others ran only after the lease had timed out", err)
	default:
	}
	_ = unix.Close(lease)
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
