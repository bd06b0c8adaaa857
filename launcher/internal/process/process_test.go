package process

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"glaunch/engine/idset"
)

var supervisor = sync.OnceValue(NewSupervisor)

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

func TestSweepFindsWhatLeftItsSessionAndEnvironment(t *testing.T) {
	leave := func(mark uint64) int {
		_, output, ended := start(t, Command{Mark: mark}, `env -i setsid sh -c 'echo $$; exec sleep 100' &`)
		line, _ := output.ReadString('\n')
		<-ended
		pid, _ := strconv.Atoi(strings.TrimSpace(line))
		t.Cleanup(func() { _ = Sweep(mark) })
		return pid
	}
	mark := NewMark()
	ours, others := leave(mark), leave(NewMark())
	if !supervisor().HasOrphans(mark) {
		t.Error("the orphan went unnoticed")
	}
	if err := errors.Join(Sweep(mark), Sweep(0)); err != nil {
		t.Fatal(err)
	}
	if _, alive := readMember(ours); alive {
		t.Error("the step's process survived")
	}
	if _, alive := readMember(others); !alive {
		t.Error("another step's process was killed")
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
