package agent

// This file runs the srun or ssh commands that start agents, and gathers their arrivals.

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/slurm"
)

// startLimit leaves time for a site's prolog, which can run before a job's first step.
const startLimit = 2 * time.Minute

// errand is one command that starts agents.
type errand struct {
	command *exec.Cmd
	node    string // for ssh, which serves one
	nodes   int
}

type outcome struct {
	arrival arrival
	err     error
}

// recruit starts agents and returns their arrivals by node. They end when this process does.
func (h *hub) recruit(shares []slurm.NodeAllocation, limit time.Duration) (map[string]arrival, error) {
	errands := h.errands(shares)
	outcomes := make(chan outcome, len(shares)+len(errands))
	var err error
	for _, e := range errands {
		err = errors.Join(err, h.run(e, outcomes))
	}
	arrivals := map[string]arrival{}
	for late := time.After(limit); err == nil && len(arrivals) < len(shares); {
		select {
		case result := <-outcomes:
			arrivals[result.arrival.node], err = result.arrival, result.err
		case <-late:
			err = fmt.Errorf("no word from %s within %v; see %s", missing(shares, arrivals), limit, h.log.Name())
		}
	}
	if err != nil {
		callOff(errands)
	}
	return arrivals, err
}

func callOff(errands []errand) {
	for _, e := range errands {
		if e.command.Process != nil {
			_ = e.command.Process.Signal(unix.SIGTERM) // it may have ended
		}
	}
}

func missing(shares []slurm.NodeAllocation, arrivals map[string]arrival) string {
	var names []string
	for _, share := range shares {
		if _, found := arrivals[share.Node]; !found {
			names = append(names, share.Node)
		}
	}
	return hostlist.Compress(names)
}

func (h *hub) errands(shares []slurm.NodeAllocation) (errands []errand) {
	if h.Srun == "" {
		for _, share := range shares {
			errands = append(errands, errand{h.sshCommand(share.Node), share.Node, 1})
		}
		return errands
	}
	for _, group := range slurm.StepGroups(shares, h.Shares) {
		command := exec.Command(h.Srun, append(slurm.AgentOptions(group, h.Shares), h.self, KeeperFlag)...)
		command.Env = slurm.AgentEnvironment(os.Environ())
		errands = append(errands, errand{command, "", len(group)})
	}
	return errands
}

func (h *hub) sshCommand(node string) *exec.Cmd {
	if node == h.Here || node == "localhost" {
		command := exec.Command(h.self, KeeperFlag)
		command.Env = append(os.Environ(), "SSH_CONNECTION=")
		return command
	}
	// ssh has no way around the remote shell, but all that it sees is our own path.
	remote := "exec '" + strings.ReplaceAll(h.self, "'", `'\''`) + "' " + KeeperFlag
	return exec.Command(h.SSH[0], slices.Concat(h.SSH[1:], []string{node, remote})...)
}

func (h *hub) run(e errand, outcomes chan<- outcome) error {
	input, err := e.command.StdinPipe()
	if err != nil {
		return err
	}
	output, outputEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = outputEnd.Close() }()
	// With a reading end of its own, srun gets no SIGPIPE when the hub dies, on which it would kill the running steps.
	e.command.Stdout, e.command.Stderr, e.command.ExtraFiles = outputEnd, outputEnd, []*os.File{output}
	if err := e.command.Start(); err != nil {
		return err
	}
	told := briefing{Secret: h.dialer.Secret, StateBase: filepath.Dir(h.StateDir), Scope: h.Scope, Node: e.node}
	_, _ = io.WriteString(input, told.line()) // a command that has failed says why
	go func() {
		defer func() { _ = output.Close() }()
		lines := bufio.NewReader(output)
		if err := h.awaitArrivals(e, lines, outcomes); err != nil {
			outcomes <- outcome{err: err}
		}
		_, _ = io.Copy(h.log, lines)
		_ = e.command.Wait() // the agents' links tell what matters
	}()
	return nil
}

func (h *hub) awaitArrivals(e errand, lines *bufio.Reader, outcomes chan<- outcome) error {
	const quoted = 3
	var said []string
	for arrived := 0; arrived < e.nodes; {
		line, err := lines.ReadString('\n')
		if news, ok := parseArrival(line); ok {
			outcomes <- outcome{arrival: news}
			arrived++
			continue
		}
		_, _ = h.log.WriteString(line)
		if text := strings.TrimSpace(line); text != "" {
			said = append(said[max(len(said)+1-quoted, 0):], text)
		}
		if err != nil || slurm.ReportsFailedTask(line) {
			return h.failureOf(e, strings.Join(said, " / "))
		}
	}
	return nil
}

func (h *hub) failureOf(e errand, said string) error {
	advice := "see " + h.log.Name()
	if strings.Contains(said, h.self) || strings.HasSuffix(said, "exit code 2") { // execve's ENOENT
		advice = h.self + " must be at that path on every node"
	}
	return fmt.Errorf("%s said %q; %s", strings.TrimSpace(filepath.Base(e.command.Path)+" "+e.node), said, advice)
}
