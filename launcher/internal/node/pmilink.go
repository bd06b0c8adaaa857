package node

// This file connects the node's PMI server to the tasks and to the launcher.

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/helpers"
	"glaunch/launcher/internal/process"
	"glaunch/pmi"
	"glaunch/pmi/node"
)

const noRank = -1

type pmiLink struct {
	tasks    *Tasks
	stateDir string
	ready    chan struct{} // closed once server is set, or never will be
	server   *node.Server

	attaching int // the rank whose descriptor the server asks to have watched
	mutex     sync.Mutex
	watched   map[int]int // descriptors, by rank
}

// MPI is how a step's ranks find each other.
type MPI struct {
	Name    string // never repeats on a host
	Offer   string
	OneHost bool
}

func newPMILink(tasks *Tasks) *pmiLink {
	return &pmiLink{tasks: tasks, stateDir: tasks.runner.host.StateDir, ready: make(chan struct{})}
}

func (l *pmiLink) start() (err error) {
	step, index, report := l.tasks.step, l.tasks.part.Index, l.tasks.report
	l.attaching, l.watched = noRank, map[int]int{}
	l.server, err = node.Start(node.Config{
		Job: step.Layout.MPIJob(step.MPI), Node: index, Offer: step.MPI.Offer,
		ScratchDir:  filepath.Join(l.stateDir, step.MPI.Name+"-"+strconv.Itoa(index)),
		Send:        func(message *pmi.Message) { report(Report{Kind: FromPMI, PMI: message}) },
		Fail:        l.tasks.fail,
		Watch:       l.watch,
		StartHelper: l.startHelper,
	})
	close(l.ready)
	return err
}

// giveUp frees those who wait for a server that a failed launch never came to start.
func (l *pmiLink) giveUp() {
	if l.watched == nil {
		close(l.ready)
	}
}

func (l *pmiLink) attach(rank int) ([]string, []process.Placement, error) {
	l.attaching = rank
	env, fd, err := l.server.Attach(rank)
	if err != nil || fd < 0 {
		return env, nil, err
	}
	return env, []process.Placement{{FD: fd, Number: l.server.Descriptor()}}, nil
}

func (l *pmiLink) watch(fd int, ready func()) {
	rank := l.attaching
	l.mutex.Lock()
	l.watched[rank] = fd
	l.mutex.Unlock()
	err := l.tasks.poller.Add(fd, func() {
		if l.unwatch(rank) && !hungUp(fd) {
			ready()
		}
	})
	if err != nil {
		ready() // the server can do its own waiting
	}
}

func hungUp(fd int) bool {
	count, _, err := unix.Recvfrom(fd, make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
	return count == 0 && (err == nil || errors.Is(err, unix.EAFNOSUPPORT))
}

// unwatch comes before the server closes a descriptor, whose number may then go to a task's output.
func (l *pmiLink) unwatch(rank int) (wasWatched bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	fd, wasWatched := l.watched[rank]
	if wasWatched {
		delete(l.watched, rank)
		l.tasks.poller.Remove(fd)
	}
	return wasWatched
}

func (l *pmiLink) receive(message *pmi.Message) {
	if <-l.ready; l.server != nil {
		l.server.Receive(message)
	}
}

func (l *pmiLink) exited(rank int) {
	l.unwatch(rank)
	l.server.Exited(rank)
}

func (l *pmiLink) close() {
	if l.server != nil {
		l.unwatch(noRank)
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
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	command := process.Command{Path: path, Args: []string{path}, Env: env} // unmarked: it outlasts the tasks, and ends with its link
	for _, file := range append([]*os.File{null, null, null}, files...) {
		command.Files = append(command.Files, int(file.Fd()))
	}
	ended, supervisor := make(chan struct{}), l.tasks.supervisor
	pid, err := supervisor.Start(command, func(process.Exit) { close(ended) })
	return func() {
		defer time.AfterFunc(grace, func() { supervisor.Signal(pid, unix.SIGKILL) }).Stop()
		<-ended
	}, err
}
