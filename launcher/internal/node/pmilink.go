package node

// This file connects the node's PMI server to the tasks and to the launcher.

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/sys/helpers"
	"glaunch/launcher/internal/sys/process"
	"glaunch/pmi"
	"glaunch/pmi/node"
)

// MPI is how a step's ranks find each other.
type MPI struct {
	Name    string // never repeats on a host
	Offer   string
	OneHost bool
	// See node.Config for these.
	AsSrun, InSlurmJob bool
}

type pmiLink struct {
	tasks  *Tasks
	ready  chan struct{} // closed once server is set, or never will be
	settle func()
	server *node.Server
}

func newPMILink(tasks *Tasks) *pmiLink {
	ready := make(chan struct{})
	return &pmiLink{tasks: tasks, ready: ready, settle: sync.OnceFunc(func() { close(ready) })}
}

func (l *pmiLink) start() (err error) {
	defer l.settle()
	t, mpi := l.tasks, l.tasks.step.MPI
	layout, plan := &t.step.Layout, &t.part.Plan
	l.server, err = node.Start(node.Config{
		Job: layout.MPIJob(mpi), Node: pmi.Node{Index: t.part.Index, Name: plan.Node, Ranks: len(plan.Tasks)}, OneHost: mpi.OneHost,
		Offer: mpi.Offer, AsSrun: mpi.AsSrun, InSlurmJob: mpi.InSlurmJob, Terminal: t.step.Terminal != nil,
		Environ:     t.step.Programs[plan.Tasks[0].Component].Env,
		ScratchDir:  filepath.Join(t.runner.host.StateDir, mpi.Name+"-"+strconv.Itoa(t.part.Index)),
		Send:        func(message *pmi.Message) { t.report(Report{Kind: FromPMI, PMI: message}) },
		Fail:        t.fail,
		Warn:        func(reason string) { t.report(Report{Kind: Warning, Reason: plan.Node + ": " + reason}) },
		StartHelper: l.startHelper,
	})
	return err
}

// giveUp frees those who wait for a server that a failed launch never came to start.
func (l *pmiLink) giveUp() { l.settle() }

func (l *pmiLink) attach(rank int) ([]string, []process.Placement, error) {
	env, fd, err := l.server.Attach(rank)
	if err != nil || fd < 0 {
		return env, nil, err
	}
	return env, []process.Placement{{FD: fd, Number: l.server.Descriptor()}}, nil
}

func (l *pmiLink) receive(message *pmi.Message) {
	if <-l.ready; l.server != nil {
		l.server.Receive(message)
	}
}

func (l *pmiLink) exited(rank int) { l.server.Exited(rank) }

func (l *pmiLink) close() {
	if l.server != nil {
		l.server.Close()
	}
}

// startHelper runs glaunch-pmix. Stopping it leaves it a moment to remove what the ranks registered.
func (l *pmiLink) startHelper(env []string, files []*os.File) (stop func(), err error) {
	const grace = 2 * time.Second
	path, err := helpers.Find("glaunch-pmix")
	if err != nil {
		return nil, err
	}
	// It has no mark, since it outlasts the tasks and ends with its link.
	command := process.Command{Path: path, Args: []string{path}, Env: env, Files: []int{process.Null, process.Null, process.Null}}
	for _, file := range files {
		command.Files = append(command.Files, int(file.Fd()))
	}
	ended, supervisor := make(chan struct{}), l.tasks.supervisor
	pid, err := supervisor.Start(command, func(process.Exit) { close(ended) })
	return func() {
		defer time.AfterFunc(grace, func() { supervisor.Signal(pid, unix.SIGKILL) }).Stop()
		<-ended
	}, err
}
