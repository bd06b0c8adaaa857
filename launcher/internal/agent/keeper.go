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

// signalSpread is how far apart Slurm's signal may reach two processes of a node.
const signalSpread = 100 * time.Millisecond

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

// killOrphans ends a generation at a time: the children of the dead become ours. An
// orphan's id cannot be reused before we have waited for it.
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
		_, _ = unix.Wait4(-1, nil, 0, nil)
	}
}

// followSignals pairs the keeper's signals with the agent's own, and returns when the keeper has died or the agent is told to end.
func followSignals(keeper *os.File, own <-chan os.Signal, deliver func(jobSignal)) {
	kept := readSignals(keeper)
	for {
		toKeeper, toAgent := map[syscall.Signal]bool{}, map[syscall.Signal]bool{}
		var settled <-chan time.Time
		for waiting := true; waiting; {
			select {
			case number, alive := <-kept:
				if !alive {
					return
				}
				toKeeper[number] = true
			case number := <-own:
				toAgent[number.(syscall.Signal)] = true
			case <-settled:
				waiting = false
			}
			if settled == nil {
				settled = time.After(signalSpread)
			}
		}
		for number := range toKeeper {
			deliver(jobSignal{number, toAgent[number]})
		}
		if toAgent[unix.SIGTERM] && !toKeeper[unix.SIGTERM] {
			return
		}
	}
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
