package mpi

// This file connects the node's PMI server to the tasks and to the launcher.

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/options"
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
	sbatch string          // the script, if tasks are to have it
	forks  sync.Map        // *node.Fork by rank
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
	job.Universe, job.Parent = n.offer.Universe, n.offer.Parent
	if n.offer.InSlurmJob && !n.offer.AsSrun && n.offer.Protocol != "none" {
		n.sbatch = filepath.Join(n.Host.StateDir, "bin", "sbatch")
		_ = installScript(n.sbatch) // without it, tasks find the next sbatch
	}
	n.server, err = pminode.Start(pminode.Config{
		Job: job, Node: pmi.Node{Index: n.Part.Index, Name: plan.Node, Ranks: len(plan.Tasks)}, OneHost: n.Host.Rehearsed,
		Offer: n.offer.Protocol, AsSrun: n.offer.AsSrun, InSlurmJob: n.offer.InSlurmJob, Terminal: n.Step.Terminal != nil,
		Environ:     n.Step.Programs[plan.Tasks[0].Component].Env,
		ScratchDir:  filepath.Join(n.Host.StateDir, job.Name+"-"+strconv.Itoa(n.Part.Index)),
		Send:        func(message *pmi.Message) { n.Tell(name, message) },
		Fail:        n.Fail,
		Warn:        n.Warn,
		PID:         n.pidOf,
		StartHelper: n.startHelper,
	})
	return err
}

func (n *nodeHalf) attach(fork *node.Fork) error {
	env, fd, err := n.server.Attach(fork.Task.Rank)
	inherited := n.Step.Programs[fork.Task.Component].Env
	fork.Variables = append(append(fork.Variables, env...), n.rankVariables(fork.Task.Rank, inherited)...)
	if n.sbatch != "" {
		fork.Variables = append(fork.Variables, sbatchVariables(n.sbatch, inherited)...)
	}
	n.forks.Store(fork.Task.Rank, fork)
	if err == nil && fd >= 0 {
		fork.Command.Extra = append(fork.Command.Extra, process.Placement{FD: fd, Number: n.server.Descriptor()})
	}
	return err
}

// rankVariables are Open MPI's and Hydra's, by which wrapper scripts pick a GPU. Other steps lose those of an outer mpiexec.
func (n *nodeHalf) rankVariables(rank int, inherited []string) []string {
	if _, isInside := process.Getenv(inherited, "MPI_LOCALRANKID"); !n.offer.IsMpiexec && !isInside {
		return nil
	}
	tasks := n.Part.Plan.Tasks
	local := slices.IndexFunc(tasks, func(task engine.Task) bool { return task.Rank == rank })
	env := []string{options.MpiexecVariable}
	for name, value := range map[string]int{
		"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": n.Step.Layout.Tasks,
		"OMPI_COMM_WORLD_LOCAL_RANK": local, "OMPI_COMM_WORLD_NODE_RANK": local, "MPI_LOCALRANKID": local,
		"OMPI_COMM_WORLD_LOCAL_SIZE": len(tasks), "MPI_LOCALNRANKS": len(tasks),
	} {
		if n.offer.IsMpiexec {
			name += "=" + strconv.Itoa(value)
		}
		env = append(env, name)
	}
	return env
}

func (n *nodeHalf) pidOf(rank int) int {
	if fork, found := n.forks.Load(rank); found {
		return n.PID(fork.(*node.Fork))
	}
	return 0
}

func (n *nodeHalf) receive(packed protocol.PluginMessage) {
	if n.server != nil {
		message := new(pmi.Message)
		packed.Unpack(message)
		n.server.Receive(message)
	}
}

func (n *nodeHalf) exited(_ *node.Fork, exit *protocol.TaskExit) {
	n.server.Exited(exit.Rank, n.offer.statusForPeers(process.ShellStatus(exit.Status)))
}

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
