package agent

// This file is the process that srun or ssh starts. The agent is its child, for two reasons: someone
// must end the tasks of an agent that is killed, and a signal that reaches the child as
// well shows that Slurm signals every process here, so that the tasks need no second one.

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/process"
)

// The hidden modes of the glaunch binary.
const (
	KeeperFlag = "--glaunch-keeper"
	AgentFlag  = "--glaunch-agent"
	DetachFlag = "--glaunch-detach"
	HubFlag    = "--glaunch-hub"
)

const (
	// signalSpread is how much later than the keeper the agent may get the same signal. Slurm signals children first.
	signalSpread = 100 * time.Millisecond
	// keeperLag is how much earlier, on a busy node.
	keeperLag = time.Second
)

const keeperDescriptor = 3 // the agent reads the keeper's signals here, a byte each

// jobSignal is one of Slurm's signals to the job.
type jobSignal struct {
	number   syscall.Signal
	everyone bool
}

func catchJobSignals() <-chan os.Signal {
	const firstRealTime, lastRealTime = 34, 64
	caught := make(chan os.Signal, 16)
	signal.Notify(caught, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGUSR1, unix.SIGUSR2,
		unix.SIGALRM, unix.SIGTERM, unix.SIGXCPU, unix.SIGWINCH, unix.SIGPWR)
	for number := firstRealTime; number <= lastRealTime; number++ {
		signal.Notify(caught, syscall.Signal(number))
	}
	return caught
}

// RunKeeper runs an agent, and passes it the signals meant for the job.
func RunKeeper() (status int, err error) {
	caught, ended := catchJobSignals(), make(chan process.Exit, 1)
	signals, err := startAgent(func(exit process.Exit) { ended <- exit })
	if err != nil {
		return 1, fmt.Errorf("cannot start the agent: %w", err)
	}
	for {
		select {
		case number := <-caught:
			_, _ = signals.Write([]byte{byte(number.(syscall.Signal))}) // the agent may be ending
		case exit := <-ended:
			killOrphans()
			return process.ShellStatus(exit.Status), nil
		}
	}
}

func startAgent(onExit func(process.Exit)) (signals *os.File, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	agentEnd, signals, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = agentEnd.Close() }()
	_, err = process.NewSupervisor().Start(process.Command{
		Path: self, Args: []string{self, AgentFlag}, Env: os.Environ(), Dir: "/",
		Files: []int{0, 1, 2, keeperDescriptor: int(agentEnd.Fd())}, Outlives: true,
	}, onExit)
	return signals, err
}

// killOrphans ends a generation at a time: the children of the dead become ours.
func killOrphans() {
	for {
		lists, _ := filepath.Glob("/proc/self/task/*/children")
		var children []string
		for _, path := range lists {
			list, _ := os.ReadFile(path)
			children = append(children, strings.Fields(string(list))...)
		}
		if len(children) == 0 {
			return
		}
		for _, child := range children {
			if pid, err := strconv.Atoi(child); err == nil {
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		}
		time.Sleep(time.Millisecond) // the supervisor waits for them
	}
}

// followSignals pairs the keeper's signals with the agent's own. It returns when
// the keeper has died, or after a SIGTERM that was meant for the agent alone.
func followSignals(keeper *os.File, own <-chan os.Signal, deliver func(jobSignal)) {
	kept, heard := readSignals(keeper), ownSignals{own, map[os.Signal]time.Time{}}
	var lastKept time.Time
	for {
		var alone <-chan time.Time
		if at, unpaired := heard.at[unix.SIGTERM]; unpaired {
			alone = time.After(time.Until(at.Add(keeperLag)))
		}
		select {
		case number, alive := <-kept:
			if !alive {
				return
			}
			deliver(jobSignal{number, heard.pair(number)})
			if number == unix.SIGTERM {
				lastKept = time.Now()
			}
		case number := <-own:
			if number != unix.SIGTERM || time.Since(lastKept) > keeperLag {
				heard.at[number] = time.Now()
			}
		case <-alone:
			return
		}
	}
}

// ownSignals holds the agent's signals until the keeper's come.
type ownSignals struct {
	caught <-chan os.Signal
	at     map[os.Signal]time.Time
}

// pair tells whether the agent has had a signal too, or gets it in a moment.
func (o ownSignals) pair(number syscall.Signal) bool {
	defer delete(o.at, number)
	for late := time.After(signalSpread); time.Since(o.at[number]) > keeperLag; {
		select {
		case caught := <-o.caught:
			o.at[caught] = time.Now()
		case <-late:
			return false
		}
	}
	return true
}

func readSignals(keeper *os.File) <-chan syscall.Signal {
	numbers := make(chan syscall.Signal)
	go func() {
		defer close(numbers)
		for number := make([]byte, 1); ; numbers <- syscall.Signal(number[0]) {
			if _, err := keeper.Read(number); err != nil {
				return
			}
		}
	}()
	return numbers
}
