package simulation

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine/hostlist"
)

const ranksPerNode = 64

// job has nodes that are named by loopback addresses, and stand-ins for srun and scontrol.
type job struct {
	testing.TB
	dir   string
	nodes int
	env   []string
}

func newJob(t testing.TB, nodes int) *job {
	j := &job{TB: t, dir: t.TempDir(), nodes: nodes}
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", j.dir, "glaunch/cmd/glaunch")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if said, err := build.CombinedOutput(); err != nil {
		t.Fatal(err, string(said))
	}
	must(0, os.WriteFile(j.dir+"/srun", fmt.Appendf(nil, "#!/bin/sh\n[ \"$1\" != --version ] || exit\nexec '%s' srun \"$@\"\n", must(os.Executable())), 0o700))
	names := make([]string, nodes)
	for index := range names {
		names[index] = fmt.Sprintf("127.0.%d.%d", 1+index/250, 1+index%250)
	}
	id := strconv.FormatInt(time.Now().UnixNano()%1e9, 10)
	j.playScontrol(id, names)
	j.env = []string{
		"PATH=" + j.dir, "GLAUNCH_SIMULATION=" + j.dir, "GLAUNCH_STATE_DIR=" + j.dir + "/state", "GLAUNCH_WIDEST_STEP=10000",
		"SLURM_JOB_ID=" + id, "SLURM_JOB_NODELIST=" + hostlist.Compress(names),
	}
	t.Cleanup(func() {
		for _, pid := range j.pids("coordinator")[:1] { // its srun and agents then end
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	})
	return j
}

func (j *job) playScontrol(id string, names []string) {
	var nodes strings.Builder
	for _, name := range names {
		fmt.Fprintf(&nodes, "NodeName=%s CoresPerSocket=32 CPUTot=64 Sockets=2 Boards=1 ThreadsPerCore=1\n", name)
	}
	for name, text := range map[string]string{
		"job": "JobId=" + id + " JobName=simulated\n   UserId=root(0)\n   JobState=RUNNING\n   SubmitTime=1\n" +
			"     Nodes=" + hostlist.Compress(names) + " CPU_IDs=0-63 Mem=0 GRES=\n   MinCPUsNode=1\n\n",
		"config":   "SLURM_VERSION = 26.05.0\nTaskPlugin = task/affinity\nTopologyPlugin = topology/flat\n\nSlurmctld(primary) at here is UP\n",
		"node":     nodes.String(),
		"scontrol": "#!/bin/sh\nuntil [ \"$1\" = show ]; do shift; done\nexec /bin/cat \"${0%/*}/$2\"\n",
	} {
		must(0, os.WriteFile(j.dir+"/"+name, []byte(text), 0o700))
	}
}

func (j *job) pids(role string) (pids []int) {
	list, _ := os.ReadFile(j.dir + "/" + role)
	for word := range strings.FieldsSeq(string(list)) {
		pids = append(pids, must(strconv.Atoi(word)))
	}
	return pids
}

func procNumber(pid int, file, label string) float64 {
	table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	_, rest, _ := strings.Cut(string(table), label)
	var number float64
	_, _ = fmt.Sscan(rest, &number)
	return number
}

func cpuSeconds(pids []int) (sum float64) {
	for _, pid := range pids {
		var now unix.Timespec
		_ = unix.ClockGettime(int32(^pid<<3|2), &now) // the clock of a process's CPU time
		sum += time.Duration(now.Nano()).Seconds()
	}
	return sum
}

type scene struct {
	name, line string
	status     int
	lines      int // of output, for each node
	said       string
}

var scenes = []scene{
	{name: "first-step", line: "exit"},
	{name: "start-and-end", line: "exit"},
	{name: "wire-up", line: "wire-up"},
	{name: "output", line: "-l print", lines: ranksPerNode},
	{name: "signal", line: "wait", lines: 1, status: 128 + int(unix.SIGUSR1), said: "User defined signal 1"},
	{name: "kill-on-bad-exit", line: "-K fail", status: 7, said: "Terminating"},
	{name: "lost-node", line: "die", status: 1, said: "has ended"},
	{name: "after-the-loss", line: "exit"},
}

// play runs a step on all nodes, and returns what it cost.
func (j *job) play(t testing.TB, s scene) map[string]float64 {
	coordinator, agents := -cpuSeconds(j.pids("coordinator")[:min(1, len(j.pids("coordinator")))]), map[int]float64{}
	for _, pid := range j.pids("agents") {
		agents[pid] = cpuSeconds([]int{pid})
	}
	var said strings.Builder
	launcher := exec.Command(j.dir+"/glaunch", strings.Fields(fmt.Sprintf("-N%d -n%d %s", j.nodes, j.nodes*ranksPerNode, s.line))...)
	launcher.Env, launcher.Stderr = j.env, &said
	output, lines := bufio.NewScanner(must(launcher.StdoutPipe())), 0
	must(0, launcher.Start())
	pid, cost := launcher.Process.Pid, map[string]float64{}
	for output.Scan() {
		if lines++; s.line == "wait" && lines == j.nodes {
			cost["launcher-descriptors"] = float64(len(must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)))))
			_ = launcher.Process.Signal(unix.SIGUSR1)
		}
	}
	for unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil) == unix.EINTR { //nolint:errorlint // a bare errno
	}
	cost["launcher-MB-sent"], cost["launcher-MB-received"] = procNumber(pid, "io", "wchar:")/1e6, procNumber(pid, "io", "rchar:")/1e6
	_ = launcher.Wait()
	state := launcher.ProcessState
	if state.ExitCode() != s.status || lines != s.lines*j.nodes || !strings.Contains(said.String(), s.said) {
		t.Fatalf("%s: status %d, %d lines, and it said %.2000s", s.name, state.ExitCode(), lines, &said)
	}
	cost["launcher-CPU-s"], cost["launcher-MB"] = (state.UserTime() + state.SystemTime()).Seconds(), float64(state.SysUsage().(*syscall.Rusage).Maxrss)/1e3
	leader := j.pids("coordinator")[:1]
	cost["coordinator-CPU-s"], cost["coordinator-MB"] = coordinator+cpuSeconds(leader), procNumber(leader[0], "status", "VmHWM:")/1e3
	for _, pid := range j.pids("agents") {
		cost["agents-CPU-s"] += max(0, cpuSeconds([]int{pid})-agents[pid])
	}
	return cost
}

func TestASimulatedJob(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	j := newJob(t, 100)
	for _, s := range scenes {
		j.play(t, s)
	}
	if sruns := len(j.pids("coordinator")); sruns != 2 {
		t.Errorf("%d sruns; want one for all agents, and one for the lost one", sruns)
	}
}

// BenchmarkSize needs -benchtime 1x, and a descriptor for each node.
func BenchmarkSize(b *testing.B) {
	for _, nodes := range []int{1000, 10000} {
		b.Run(strconv.Itoa(nodes), func(b *testing.B) {
			j := newJob(b, nodes)
			for _, s := range scenes {
				b.Run(s.name, func(b *testing.B) {
					for unit, amount := range j.play(b, s) {
						b.ReportMetric(amount, unit)
					}
				})
			}
		})
	}
}
