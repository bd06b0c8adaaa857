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
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/route"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

// srunChild is a step of the real srun that has its entry in the ledger.
type srunChild struct {
	Call
	job        *job.Job
	books      job.Books
	id         int
	renumbered bool                   // its tasks get that id
	srun       int                    // its process
	slurmStep  atomic.Pointer[string] // as JOB.STEP, once Slurm has made it
	cancelled  atomic.Bool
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
		return 0, c.become(srun)
	}
	s := &srunChild{Call: c}
	s.job, err = job.Find(c.Env, c.Supervisor, job.Launch)
	if err == nil {
		s.books, err = s.job.OpenLedger()
	}
	if err != nil && (!needsRoom(requests) || route.IsForced(c.Env)) {
		return 0, c.become(srun)
	} else if err != nil {
		return 0, err
	}
	args, err := s.book(invocation, requests)
	waiting.Stop()
	if err != nil {
		return 0, err
	}
	outcome, err := s.run(srun, s.renumber(args, invocation), cmp.Or(invocation, c.Invocation).Step.Prolog)
	if err := s.books.Release(s.id, outcome); err != nil {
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
func (s *srunChild) book(invocation *options.Invocation, requests []engine.Request) (args []string, err error) {
	entry := protocol.BookingRequest{
		Allocation: s.job.Allocation, Health: s.job.Health, Name: "srun", Command: s.Args, HandedOver: true, HistoryFile: protocol.HistoryFile(s.Env.Get, s.job.ID),
		Key: process.NewStepKey(), ParentKey: process.OwnStep(), Patience: s.Invocation.Step.Immediate,
	}
	if len(requests) > 0 {
		entry.Name, entry.Command, entry.TimeLimit = invocation.Step.Name, invocation.Components[0].Command, invocation.Step.TimeLimit
	}
	switch {
	case !needsRoom(requests):
	case len(requests) == 1 && takesWholeNodes(requests[0]):
		entry.Requests = requests
	default:
		if err := s.reserveAll(); err != nil {
			return nil, err
		}
	}
	booking, err := s.books.Book(context.Background(), entry, func(string) {})
	s.id = booking.StepID
	if entry.Requests == nil || len(requests[0].Hosts) > 0 { // those are all named already
		return s.Args, err
	}
	var names []string
	for _, node := range booking.Plan.Nodes {
		names = append(names, node.Node)
	}
	return append([]string{"--nodelist=" + hostlist.Compress(names)}, s.Args...), err
}

func (s *srunChild) run(srun string, args []string, usersProlog string) (protocol.Outcome, error) {
	files := inheritedFiles()
	args, err := s.withProlog(args, usersProlog)
	if err != nil {
		return protocol.Outcome{Status: 1}, err
	}
	received := make(chan syscall.Signal, 16)
	err = s.Supervisor.Notify(func(number syscall.Signal) {
		select {
		case received <- number:
		default: // like the kernel, drop a signal of which more are pending
		}
	}, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGXCPU)
	ended := make(chan process.Exit, 1)
	s.Console.Flush(text.MessageLimit)
	if err == nil {
		command := process.Command{Path: srun, Args: append([]string{"srun"}, args...), Env: s.environment(), Extra: files, KeepsSession: true}
		s.srun, err = s.Supervisor.Start(command, func(exit process.Exit) { ended <- exit })
	}
	if err != nil {
		return protocol.Outcome{Status: 1}, err
	}
	if err := s.books.Listen(s.id, func(sent protocol.Signal) { go s.deliver(sent) }); err != nil {
		s.Console.Warning("glaunchctl cancel cannot reach this step: " + err.Error())
	}
	for {
		select {
		case number := <-received:
			if !isFromTerminal(number) {
				s.Supervisor.Signal(s.srun, number)
			}
		case exit := <-ended:
			return s.outcome(process.ShellStatus(exit.Status)), nil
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
	return process.InForeground(terminal)
}

// deliver has Slurm signal the tasks, since srun takes a signal to itself as a reason to kill them.
func (s *srunChild) deliver(sent protocol.Signal) {
	if sent.Cancels() {
		s.cancelled.Store(true)
	}
	delivered := s.signalTasks(sent.Number)
	if delivered && sent.Intent == protocol.Terminate {
		time.Sleep(s.job.Site.KillWait)
	}
	if sent.Cancels() {
		s.Supervisor.Signal(s.srun, unix.SIGTERM)
	}
}

func (s *srunChild) signalTasks(number syscall.Signal) (done bool) {
	step := s.slurmStep.Load()
	scancel, err := slurm.FindCommand(s.Env, "scancel")
	if step == nil || err != nil {
		return false
	}
	args := []string{"scancel", "--signal=" + strconv.Itoa(int(number)), *step}
	_, _ = s.Supervisor.Output(process.Command{Path: scancel, Args: args, Env: os.Environ()}, time.Minute) // 22.05 reports a failure even when it has worked
	return true
}

// outcome can go only by srun's status, in which a task's exit code above 128 looks like a signal.
func (s *srunChild) outcome(status int) protocol.Outcome {
	switch {
	case s.cancelled.Load():
		return protocol.Outcome{Status: status, Ending: protocol.Cancelled}
	case status > 128 && status <= 128+64:
		return protocol.Outcome{Status: status, Ending: protocol.Signalled}
	}
	return protocol.Outcome{Status: status}
}
