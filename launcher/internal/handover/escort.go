package handover

// This file stays beside the real srun as its parent, so that its step is listed, can be cancelled, and leaves its status in the history.

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

// escort is a step of the real srun that has its entry in the ledger.
type escort struct {
	Call
	job       *job.Job
	books     job.Books
	id        int
	srun      int                    // its process
	slurmStep atomic.Pointer[string] // as JOB.STEP, once Slurm has made it
	cancelled atomic.Bool
}

func (c Call) runInJob(srun string) (status int, err error) {
	waiting := time.AfterFunc(quietWait, func() {
		c.Console.Notice("waiting for glaunch's steps to leave the nodes; glaunchctl steps lists them")
	})
	defer waiting.Stop()
	invocation := c.understood()
	requests := requestsOf(invocation)
	if isDebugged() { // a parallel debugger needs the process that it started to be srun
		if needsRoom(requests) {
			if err := c.reserveAll(); err != nil {
				return 0, err
			}
		}
		return 0, c.become(srun, c.Args)
	}
	e := &escort{Call: c}
	if e.job, err = job.Find(c.Env, c.Supervisor, job.Launch); err == nil {
		e.books, err = e.job.OpenLedger()
	}
	if err != nil && (!needsRoom(requests) || c.Env.Get(variable) != "") {
		return 0, c.become(srun, c.Args)
	} else if err != nil {
		return 0, err
	}
	args, err := e.book(invocation, requests)
	if waiting.Stop(); err != nil {
		return 0, err
	}
	outcome, err := e.run(srun, args, cmp.Or(invocation, c.Invocation).Step.Prolog)
	if err := e.books.Release(e.id, outcome); err != nil {
		c.Console.Warning(err.Error()) // srun's status stands, and our exit frees the nodes
	}
	return outcome.Status, err
}

func requestsOf(invocation *options.Invocation) (requests []engine.Request) {
	for index := 0; invocation != nil && index < len(invocation.Components); index++ {
		requests = append(requests, invocation.Components[index].Request)
	}
	return requests
}

// needsRoom is false only for a step that is known to overlap.
func needsRoom(requests []engine.Request) bool {
	return len(requests) == 0 || slices.ContainsFunc(requests, func(r engine.Request) bool { return r.Sharing == engine.Booked })
}

func isDebugged() bool {
	status, err := os.ReadFile("/proc/self/status")
	return err == nil && !bytes.Contains(status, []byte("\nTracerPid:\t0\n"))
}

// book waits until the step may run, and returns srun's arguments.
func (e *escort) book(invocation *options.Invocation, requests []engine.Request) (args []string, err error) {
	entry := ledger.BookingRequest{
		Allocation: e.job.Allocation, Name: "srun", Command: e.Args, HandedOver: true, HistoryFile: e.Env.Get(history.Variable),
		Key: process.NewStepKey(), ParentKey: process.OwnStep(), Patience: e.Invocation.Step.Immediate,
	}
	if len(requests) > 0 {
		entry.Name, entry.Command, entry.TimeLimit = invocation.Step.Name, invocation.Components[0].Command, invocation.Step.TimeLimit
	}
	switch {
	case !needsRoom(requests):
	case len(requests) == 1 && takesWholeNodes(requests[0]):
		entry.Requests = requests
	default:
		if err := e.reserveAll(); err != nil {
			return nil, err
		}
	}
	booking, err := e.books.Book(context.Background(), entry, func(string) {})
	if e.id = booking.StepID; entry.Requests == nil || len(requests[0].Hosts) > 0 { // those are all named already
		return e.Args, err
	}
	var names []string
	for _, node := range booking.Plan.Nodes {
		names = append(names, node.Node)
	}
	return append([]string{"--nodelist=" + hostlist.Compress(names)}, e.Args...), err
}

func (e *escort) run(srun string, args []string, usersProlog string) (ledger.Outcome, error) {
	files := inheritedFiles()
	args, err := e.withProlog(args, usersProlog)
	if err != nil {
		return ledger.Outcome{Status: 1}, err
	}
	received := make(chan syscall.Signal, 16)
	err = e.Supervisor.Notify(func(number syscall.Signal) {
		select {
		case received <- number:
		default: // like the kernel, drop a signal of which more are pending
		}
	}, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGXCPU)
	ended := make(chan process.Exit, 1)
	if e.Console.Flush(text.MessageLimit); err == nil {
		command := process.Command{Path: srun, Args: append([]string{"srun"}, args...), Env: os.Environ(), Extra: files, KeepsSession: true}
		e.srun, err = e.Supervisor.Start(command, func(exit process.Exit) { ended <- exit })
	}
	if err != nil {
		return ledger.Outcome{Status: 1}, err
	}
	if err := e.books.Listen(e.id, func(sent ledger.Signal) { go e.deliver(sent) }); err != nil {
		e.Console.Warning("glaunchctl cancel cannot reach this step: " + err.Error())
	}
	for {
		select {
		case number := <-received:
			if !isFromTerminal(number) {
				e.Supervisor.Signal(e.srun, number)
			}
		case exit := <-ended:
			return e.outcome(process.ShellStatus(exit.Status)), nil
		}
	}
}

// inheritedFiles lists what an exec would have left to srun, such as the shell's <(...) and the share in the reservation.
func inheritedFiles() (files []process.Placement) {
	entries, _ := os.ReadDir("/proc/self/fd") // glaunch cannot run without /proc
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			files = append(files, process.Placement{FD: fd, Number: fd})
		}
	}
	slices.SortFunc(files, func(a, b process.Placement) int { return a.Number - b.Number })
	return files
}

// isFromTerminal tells whether srun has had a signal already. A second Ctrl-C would end the step.
func isFromTerminal(number syscall.Signal) bool {
	if number != unix.SIGINT && number != unix.SIGQUIT {
		return false
	}
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(terminal)
	foreground, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP)
	return err == nil && int(foreground) == unix.Getpgrp()
}

// deliver has Slurm signal the tasks, since srun takes a signal to itself as a reason to kill them.
func (e *escort) deliver(sent ledger.Signal) {
	ends := !sent.Plain && (sent.Number == unix.SIGTERM || sent.Number == unix.SIGKILL)
	if ends {
		e.cancelled.Store(true)
	}
	if e.signalTasks(sent.Number) && ends && sent.Number == unix.SIGTERM {
		time.Sleep(e.job.Site.KillWait)
	}
	if ends {
		e.Supervisor.Signal(e.srun, unix.SIGTERM)
	}
}

func (e *escort) signalTasks(number syscall.Signal) (done bool) {
	step := e.slurmStep.Load()
	scancel, err := slurm.FindCommand(e.Env, "scancel")
	if step == nil || err != nil {
		return false
	}
	args := []string{"scancel", "--signal=" + strconv.Itoa(int(number)), *step}
	_, _ = e.Supervisor.Output(process.Command{Path: scancel, Args: args, Env: os.Environ()}, time.Minute) // 22.05 reports a failure even when it has worked
	return true
}

// outcome can go only by srun's status, in which a task's exit code above 128 looks like a signal.
func (e *escort) outcome(status int) ledger.Outcome {
	switch {
	case e.cancelled.Load():
		return ledger.Outcome{Status: status, Ending: history.Cancelled}
	case status > 128 && status <= 128+64:
		return ledger.Outcome{Status: status, Ending: history.Signalled}
	}
	return ledger.Outcome{Status: status}
}
