package handover

// This file runs the real srun for one try, and shows it to the step as if it were its nodes.

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
)

// launchTime is how long after its id a step may still have no tasks to take a signal.
const launchTime = 300 * time.Millisecond

// Srun implements step.Delegate.
type Srun struct {
	Path       string
	Job        *job.Job
	Ledger     job.Books
	TaskProlog string // gives the tasks the ledger's id, unless it is empty
}

// child is one run of srun.
type child struct {
	*Srun
	try     *step.Try
	onEvent func(part int, event protocol.Event)
	relayed bool
	prolog  *prolog
	pid     int
	known   atomic.Pointer[slurmStep]
	endedBy atomic.Int32 // the signal that has cancelled it

	watchers []protocol.Handle // nil unless a plugin may need the nodes
	watching sync.WaitGroup
	relays   []*relay
	reported map[int]bool // the ranks whose end srun has told
}

type slurmStep struct {
	name string // JOB.STEP
	made time.Time
}

// Relays is true only where glaunch has a use for the output, which otherwise goes its usual way.
func (*Srun) Relays(request *step.Request) bool {
	return request.Farm.List != "" || request.Plugins.Find("stall") != nil
}

// Prepare starts srun, after the nodes' plugins.
func (s *Srun) Prepare(ctx context.Context, t *step.Try, parts []protocol.Part, input *os.File, onEvent func(int, protocol.Event)) (_ []protocol.Handle, err error) {
	c := &child{Srun: s, try: t, onEvent: onEvent, relayed: s.Relays(t.Request), reported: map[int]bool{}}
	if len(t.Request.Plugins) > 0 {
		c.watching.Add(len(parts))
		c.watchers, err = t.Nodes.Prepare(ctx, t.Description, parts, c.onWatcherEvent)
		if err != nil {
			return nil, err
		}
	}
	ended := make(chan process.Exit, 1)
	err = c.start(input, func(exit process.Exit) { ended <- exit })
	if err != nil {
		c.close()
		return nil, err
	}
	go func() { c.finish(process.ShellStatus((<-ended).Status)) }()
	handles := make([]protocol.Handle, len(parts))
	for part := range handles {
		handles[part] = handle{c, part}
	}
	return handles, nil
}

func (c *child) start(input *os.File, onExit func(process.Exit)) (err error) {
	c.prolog, err = newProlog(c.try.Request.Prolog, c.identify)
	if err != nil {
		return err
	}
	err = c.checkFolders()
	if err != nil {
		return err
	}
	command := process.Command{
		Path: c.Path, Args: commandLine(c.try.Request, c.amend), Env: c.environment(), Files: []int{0, 1, 2}, Extra: inheritedFiles(),
		KeepsSession: true, IgnoresHangup: c.try.Caller.IgnoresHangup,
	}
	if c.relayed {
		command.Files[0] = process.Null
	}
	if input != nil {
		command.Files[0] = int(input.Fd())
	}
	err = c.openRelays(command.Files)
	if err == nil {
		c.pid, err = c.try.Supervisor.Start(command, onExit)
	}
	return err
}

// checkFolders keeps Slurm from running a farm's item in /tmp for lack of its folder.
func (c *child) checkFolders() (err error) {
	for _, program := range c.try.Description.Programs {
		switch {
		case err != nil:
		case program.MakesDir:
			err = os.MkdirAll(program.Dir, 0o777)
		case program.RequireDir:
			_, err = os.Stat(program.Dir)
		}
	}
	return err
}

// inheritedFiles lists what an exec would have left to srun beside the standard streams, such as the shell's <(...).
func inheritedFiles() (files []process.Placement) {
	entries, _ := os.ReadDir("/proc/self/fd") // glaunch cannot run without /proc
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			files = append(files, process.Placement{FD: fd, Number: fd})
		}
	}
	slices.SortFunc(files, func(a, b process.Placement) int { return a.Number - b.Number })
	return files
}

// identify enters Slurm's id for the step in the ledger.
func (c *child) identify(jobID string, id int) {
	c.known.CompareAndSwap(nil, &slurmStep{jobID + "." + strconv.Itoa(id), time.Now()})
	plan := &c.try.Booking.Plan
	as := ledger.SlurmStep{ID: id, Renumbered: c.TaskProlog != "", Tasks: plan.Tasks, Nodes: c.try.Description.Layout.Nodes}
	for index := range plan.Nodes {
		as.CPUs += plan.Nodes[index].CPUs.Len()
	}
	err := c.Ledger.Identify(c.try.Booking.StepID, as)
	if err != nil {
		c.try.Console.Warning(err.Error())
	}
}

// onWatcherEvent keeps an agent's trouble from a step that does not depend on it.
func (c *child) onWatcherEvent(part int, event protocol.Event) {
	if event.Kind == protocol.Ended || event.Kind == protocol.Lost {
		defer c.watching.Done()
	}
	switch event.Kind {
	case protocol.Ended:
	case protocol.Lost, protocol.Failed:
		c.onEvent(part, protocol.Event{Kind: protocol.Warning, Error: protocol.ErrorOf(errors.New("cannot watch the step any more: " + event.Error.Text))})
	default:
		c.onEvent(part, event)
	}
}

func (c *child) close() {
	for _, watcher := range c.watchers {
		watcher.Send(protocol.Killing().Request())
	}
	c.prolog.close()
	for _, relay := range c.relays {
		relay.close()
	}
}

// finish can go only by srun's status, in which a task's exit code above 128 looks like a signal.
func (c *child) finish(status int) {
	if signal := c.endedBy.Load(); status == 1 && signal != 0 { // srun's own status when it is ended as it starts
		status = 128 + int(signal)
	}
	var ending protocol.Ending
	if status > 128 && status <= 128+64 {
		ending = protocol.Signalled
	}
	c.try.Post(func() { c.try.Settle(status, ending) })
	c.close()
	c.watching.Wait()
	for part, placed := range c.try.Booking.Plan.Nodes {
		for _, task := range placed.Tasks {
			if !c.reported[task.Rank] && c.known.Load() != nil {
				c.onEvent(part, protocol.Event{Kind: protocol.Exited, Exit: protocol.TaskExit{Rank: task.Rank}})
			}
		}
		c.onEvent(part, protocol.Event{Kind: protocol.Ended})
	}
}

// handle stands for one node. A signal is sent to all, so the first passes it on.
type handle struct {
	*child
	part int
}

func (h handle) Send(request protocol.Request) {
	switch {
	case request.Kind == protocol.Deliver && h.part == 0:
		go h.deliver(request.Signal)
	case request.Kind != protocol.Deliver && h.watchers != nil:
		h.watchers[h.part].Send(request)
	}
}

// deliver has Slurm signal the tasks, since srun takes most signals to itself as a reason to kill them.
func (c *child) deliver(sent protocol.Signal) {
	if sent.Cancels() {
		c.endedBy.Store(int32(sent.Number))
	}
	if sent.Source == protocol.FromLauncher && sent.Intent != protocol.Terminate {
		if !isFromTerminal(sent.Number) {
			c.try.Supervisor.Signal(c.pid, sent.Number)
		}
		return
	}
	delivered := c.signalTasks(sent.Number)
	if delivered && sent.Intent == protocol.Terminate {
		time.Sleep(c.try.Site.KillWait)
	}
	if sent.Cancels() {
		c.try.Supervisor.Signal(c.pid, unix.SIGTERM)
	}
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

func (c *child) signalTasks(number syscall.Signal) (done bool) {
	known := c.known.Load()
	scancel, err := slurm.FindCommand(c.try.Caller.Lookup, "scancel")
	if known == nil || err != nil {
		return false
	}
	time.Sleep(launchTime - time.Since(known.made))
	args := []string{"scancel", "--signal=" + strconv.Itoa(int(number)), known.name}
	_, _ = c.try.Supervisor.Output(process.Command{Path: scancel, Args: args, Env: os.Environ()}, time.Minute) // 22.05 reports a failure even when it has worked
	return true
}
