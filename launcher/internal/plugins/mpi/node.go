package mpi

// This file connects the node's PMI server to the tasks and to the launcher.

import (
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/helpers"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/statedir"
	"glaunch/pmi"
	pminode "glaunch/pmi/node"
)

// Node serves the tasks.
func Node() node.Plugin { return node.Plugin{Name: name, Prepare: prepare} }

type nodeHalf struct {
	*node.Tasks
	offer  offer
	server *pminode.Server // nil if the launch failed before it
}

func prepare(t *node.Tasks) (*node.Hooks, error) {
	n := &nodeHalf{Tasks: t}
	if !t.Settings(name, &n.offer) {
		return nil, nil
	}
	hooks := &node.Hooks{BeforeTasks: n.start, BeforeFork: n.attach, OnMessage: n.receive, OnExit: n.exited, AfterTasks: n.close}
	if n.offer.Protocol != "none" {
		hooks.Descriptors = len(t.Part.Plan.Tasks) // each rank's connection
	}
	return hooks, nil
}

func (n *nodeHalf) start() (err error) {
	job, plan := JobOf(n.Step), &n.Part.Plan
	n.server, err = pminode.Start(pminode.Config{
		Job: job, Node: pmi.Node{Index: n.Part.Index, Name: plan.Node, Ranks: len(plan.Tasks)}, OneHost: n.Host.Rehearsed,
		Offer: n.offer.Protocol, AsSrun: n.offer.AsSrun, InSlurmJob: n.offer.InSlurmJob, Terminal: n.Step.Terminal != nil,
		Environ:     n.Step.Programs[plan.Tasks[0].Component].Env,
		ScratchDir:  filepath.Join(n.Host.StateDir, job.Name+"-"+strconv.Itoa(n.Part.Index)),
		Send:        func(message *pmi.Message) { n.Tell(name, message) },
		Fail:        n.Fail,
		Warn:        n.Warn,
		StartHelper: n.startHelper,
	})
	return err
}

func (n *nodeHalf) attach(fork *node.Fork) error {
	env, fd, err := n.server.Attach(fork.Task.Rank)
	fork.Variables = append(fork.Variables, env...)
	if err == nil && fd >= 0 {
		fork.Command.Extra = append(fork.Command.Extra, process.Placement{FD: fd, Number: n.server.Descriptor()})
	}
	return err
}

func (n *nodeHalf) receive(packed protocol.PluginMessage) {
	if n.server != nil {
		message := new(pmi.Message)
		packed.Unpack(message)
		n.server.Receive(message)
	}
}

func (n *nodeHalf) exited(_ *node.Fork, exit *protocol.TaskExit) { n.server.Exited(exit.Rank) }

func (n *nodeHalf) close() {
	if n.server != nil {
		n.server.Close()
	}
}

// startHelper runs glaunch-pmix. Stopping it leaves it a moment to remove what the ranks registered.
func (n *nodeHalf) startHelper(env []string, files []*os.File) (stop func(), err error) {
	const grace = 2 * time.Second
	path, err := helpers.Find("glaunch-pmix")
	if err == nil {
		err = statedir.Check(n.Host.StateDir) // its socket goes there, and the name may be another user's by now
	}
	if err != nil {
		return nil, err
	}
	// It has no process tag, since it outlasts the tasks and ends with its link.
	command := process.Command{Path: path, Args: []string{path}, Env: env, Files: []int{process.Null, process.Null, process.Null}}
	for _, file := range files {
		command.Files = append(command.Files, int(file.Fd()))
	}
	ended := make(chan struct{})
	pid, err := n.Supervisor.Start(command, func(process.Exit) { close(ended) })
	return func() {
		defer time.AfterFunc(grace, func() { n.Supervisor.Signal(pid, unix.SIGKILL) }).Stop()
		<-ended
	}, err
}
