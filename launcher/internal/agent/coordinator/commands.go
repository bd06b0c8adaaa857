package coordinator

// This file runs the srun or ssh commands that start agents, and gathers their arrivals.

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/log"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

// launch is one command that starts agents.
type launch struct {
	*hosts
	args       []string
	env        []string
	node       string // for ssh, which serves one
	missing    map[string]bool
	results    chan<- started
	arrived    []protocol.Arrival
	said       []string // its last few lines
	turnedAway int      // logins so far
}

func (h *hosts) start(nodes, job []slurm.NodeAllocation, limit time.Duration) (<-chan started, func()) {
	results, dismissal := make(chan started, len(nodes)), make(chan struct{})
	var running sync.WaitGroup
	for _, l := range h.launches(nodes, job) {
		l.results = results
		running.Go(func() { l.run(limit, dismissal) })
	}
	go func() {
		running.Wait()
		close(results)
	}()
	return results, func() { close(dismissal) }
}

func (h *hosts) launches(nodes, job []slurm.NodeAllocation) (all []*launch) {
	if h.Srun == "" {
		for _, node := range nodes {
			l := &launch{hosts: h, node: node.Node, missing: map[string]bool{node.Node: true}}
			l.args, l.env = h.sshCommand(node.Node)
			all = append(all, l)
		}
		return all
	}
	for _, group := range slurm.StepGroups(nodes) {
		l := &launch{hosts: h, env: h.srunEnv, missing: map[string]bool{}}
		// Tasks take from the agent the limits that the site does not propagate. SrunProlog and SrunEpilog belong to their steps.
		l.args = slices.Concat([]string{h.Srun, "--propagate=NONE", "--prolog=none", "--epilog=none"}, slurm.AgentOptions(group, job), h.shim())
		for _, node := range group {
			l.missing[node.Node] = true
		}
		all = append(all, l)
	}
	return all
}

// shim names the debug log's folder, since no variable is sure to arrive.
func (h *hosts) shim() []string {
	if folder := os.Getenv(log.Variable); folder != "" {
		return []string{h.self, protocol.ShimMode, folder}
	}
	return []string{h.self, protocol.ShimMode}
}

func (h *hosts) sshCommand(node string) (args, env []string) {
	if node == h.Here || node == "localhost" {
		return h.shim(), process.NewEnvironment(os.Environ()).With([]string{"SSH_CONNECTION"})
	}
	quoted := h.shim() // ssh has no way around the remote shell
	for index, word := range quoted {
		quoted[index] = text.ShellQuote(word)
	}
	return append(slices.Clip(h.SSH), node, "exec "+strings.Join(quoted, " ")), os.Environ()
}

// run returns when every node has its result. The command stays for as long as its agents do.
func (l *launch) run(limit time.Duration, dismissal <-chan struct{}) {
	if l.node != "" { // ssh has no prolog to wait for
		limit = min(limit, restartLimit)
	}
	pid, input, output, err := l.begin()
	if err != nil {
		l.failAll(err, false)
		return
	}
	_, _ = io.WriteString(input, protocol.AgentConfig{Issuer: l.credential.Issuer, Scope: l.Scope, Run: l.Run, Node: l.node}.Line()) // a command that has failed says why
	go func() {
		<-dismissal
		_ = input.Close()
	}()
	lines := bufio.NewReader(output)
	_ = output.SetReadDeadline(time.Now().Add(limit)) // a pipe supports it
	for len(l.missing) > 0 {
		line, err := lines.ReadString('\n')
		l.take(line)
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			if len(l.arrived) == 0 {
				l.supervisor.Signal(pid, unix.SIGTERM)
			}
			l.failAll(fmt.Errorf("no agent started within %v; see %s", limit, l.log.Name()), len(l.arrived) == 0)
		case err != nil && l.wasTurnedAway():
			_ = output.Close()
			l.logInAgain(limit, dismissal)
			return
		case err != nil:
			l.failAll(l.failure(), true)
		}
	}
	_ = output.SetReadDeadline(time.Time{})
	go l.followOutput(lines, output)
}

// wasTurnedAway tells an sshd, often a jump host's, that has had too many logins at once.
func (l *launch) wasTurnedAway() bool {
	const mostLogins = 5
	said := strings.Join(l.said, " ")
	return l.node != "" && l.turnedAway < mostLogins && slices.ContainsFunc([]string{"exchange_identification", "Connection closed", "Connection reset", "MaxStartups"},
		func(sign string) bool { return strings.Contains(said, sign) })
}

// logInAgain lets only a few try at a time.
func (l *launch) logInAgain(limit time.Duration, dismissal <-chan struct{}) {
	l.turnedAway, l.said = l.turnedAway+1, nil
	if l.turnedAway == 1 {
		l.logins <- struct{}{}
		defer func() { <-l.logins }()
	}
	time.Sleep(time.Duration(l.turnedAway-1) * time.Second)
	l.run(limit, dismissal)
}

func (l *launch) begin() (pid int, input, output *os.File, err error) {
	var in, out [2]int
	if err := unix.Pipe2(in[:], unix.O_CLOEXEC); err != nil {
		return 0, nil, nil, fmt.Errorf("pipe: %w", err)
	}
	defer unix.Close(in[0])
	input = os.NewFile(uintptr(in[1]), "input")
	if err := unix.Pipe2(out[:], unix.O_CLOEXEC); err != nil {
		return 0, nil, nil, errors.Join(fmt.Errorf("pipe: %w", err), input.Close())
	}
	defer unix.Close(out[1])
	_ = unix.SetNonblock(out[0], true) // asks os.NewFile to poll it
	output = os.NewFile(uintptr(out[0]), "output")
	// With a reading end of its own, srun gets no SIGPIPE when the coordinator dies, on which it would kill the running steps.
	pid, err = l.supervisor.Start(process.Command{
		Path: process.LookPath(l.args[0], l.env, "."), Args: l.args, Env: l.env, Files: []int{in[0], out[1], out[1], out[0]}, Outlives: true,
	}, func(process.Exit) {})
	if err != nil {
		return 0, nil, nil, errors.Join(err, input.Close(), output.Close())
	}
	return pid, input, output, nil
}

func (l *launch) take(line string) {
	const quoted = 3
	if news, ok := protocol.ParseArrival(line); ok && l.missing[news.Node] {
		delete(l.missing, news.Node)
		l.arrived = append(l.arrived, news)
		l.results <- started{node: news.Node, arrival: news}
		return
	}
	_, _ = l.log.WriteString(line)
	if words := strings.TrimSpace(line); words != "" {
		l.said = append(l.said[max(len(l.said)+1-quoted, 0):], words)
	}
	for _, node := range slurm.FailedNodes(line) {
		if l.missing[node] {
			delete(l.missing, node)
			l.results <- started{node: node, err: l.failure()}
		}
	}
	if strings.Contains(line, "Node failure on ") {
		l.onNodeFailure()
	}
	if slurm.SaysCancelled(line) {
		l.onCancelled(l.arrived)
	}
}

func (l *launch) followOutput(lines *bufio.Reader, output *os.File) {
	defer output.Close()
	for {
		line, err := lines.ReadString('\n')
		l.take(line)
		if err != nil {
			return
		}
	}
}

func (l *launch) failAll(err error, shared bool) {
	for node := range l.missing {
		l.results <- started{node: node, err: err, shared: shared && l.node == ""}
	}
	clear(l.missing)
}

func (l *launch) failure() error {
	said, advice := strings.Join(l.said, " / "), "see "+l.log.Name()
	if strings.Contains(said, l.self) || strings.HasSuffix(said, "exit code 2") { // execve's ENOENT
		advice = l.self + " must be at that path on every node"
	}
	return fmt.Errorf("%s said %q; %s", strings.TrimSpace(filepath.Base(l.args[0])+" "+l.node), said, advice)
}
