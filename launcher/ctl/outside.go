package ctl

// This file is --job, which runs the command line again inside the named job.

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/sys/process"
)

// visitingFlag comes first in the command line that runs inside the job, and disarms its --job.
const visitingFlag = "--glaunch-visiting"

// exitStatus ends a command that has run, and reported its errors, inside the job.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// jobOption is the job that the user named, before the command or after it.
type jobOption struct{ id string }

func (o *jobOption) flag() cli.Flag {
	return &cli.GenericFlag{Name: "job", Aliases: []string{"j"}, Value: o, Usage: "look at the Slurm job `ID`, such as 4711, 4711_3 or 4711+1, from outside it"}
}

func (o *jobOption) String() string { return o.id }

func (o *jobOption) Set(id string) error {
	if !slurm.IsJobID(id) {
		return errors.New("a job's id looks like 4711, 4711_3 or 4711+1")
	}
	o.id = id
	return nil
}

// isElsewhere tells whether a job is named, and this process is not in it.
func (o *jobOption) isElsewhere(env slurm.Env) bool { return o.id != "" && o.id != env.JobID() }

// visit runs the arguments inside a job, on this process's standard streams, and returns their exitStatus.
func visit(env slurm.Env, id string, args []string, stderr io.Writer) error {
	options, input := []string{"--input=none"}, process.Null
	if isTerminal(0) && isTerminal(1) {
		options, input = []string{"--pty"}, 0
	}
	srun, err := slurm.Client{Env: env, Supervisor: supervisor()}.Visit(id, options, append([]string{visitingFlag}, args...))
	if err != nil {
		return err
	}
	messages, messagesEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer messages.Close()
	srun.Files, srun.KeepsSession = []int{input, 1, int(messagesEnd.Fd())}, true
	ended := make(chan process.Exit, 1)
	pid, err := supervisor().Start(srun, func(exit process.Exit) { ended <- exit })
	if err = errors.Join(err, messagesEnd.Close()); err != nil {
		return err
	}
	endStep := func(syscall.Signal) {
		_ = messages.SetReadDeadline(time.Now()) // that the step was killed is no news
		supervisor().Signal(pid, unix.SIGTERM)
	}
	if err := supervisor().Notify(endStep, unix.SIGINT, unix.SIGTERM, unix.SIGHUP); err != nil {
		return err
	}
	relayMessages(messages, stderr)
	return exitStatus(process.ShellStatus((<-ended).Status))
}

// relayMessages leaves out srun's remark on the command's own failure, or on the user's Ctrl-C.
func relayMessages(from io.Reader, to io.Writer) {
	for line, err, lines := "", error(nil), bufio.NewReader(from); err == nil; {
		line, err = lines.ReadString('\n')
		if slurm.FailedNodes(line) == nil || !strings.Contains(line, "exit code 1") && !strings.Contains(line, "Interrupt") {
			_, _ = io.WriteString(to, line)
		}
	}
}

func isTerminal(fd int) bool {
	_, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	return err == nil
}

// lacksJob tells whether a command has looked at an idle machine of a cluster, where the user most likely meant a job.
func lacksJob(env slurm.Env, found attached) bool {
	if found.board == nil || !job.IsOutside(env) {
		return false
	}
	steps, err := found.board.Steps()
	_, noSlurm := slurm.FindCommand(env, "squeue")
	return err == nil && len(steps) == 0 && noSlurm == nil
}
