package agent

// This file is the process that srun or ssh starts. The agent is its child, for two reasons: someone
// must end the tasks of an agent that is killed, and a signal that reaches the child as
// well shows that Slurm signals every process here, so that the tasks need no second one.

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

const shimDescriptor = 3 // the agent reads the shim's signals here, a byte each

// catchJobSignals leaves out those that a process gets from its own faults and writes, and SIGURG, which is the runtime's.
func catchJobSignals(supervisor *process.Supervisor, deliver func(syscall.Signal)) error {
	const firstRealTime, lastRealTime = 34, 64
	numbers := []syscall.Signal{
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM,
		unix.SIGTERM, unix.SIGTSTP, unix.SIGCONT, unix.SIGXCPU, unix.SIGWINCH, unix.SIGPWR,
		unix.SIGVTALRM, unix.SIGPROF, unix.SIGIO, unix.SIGTTIN, unix.SIGTTOU, unix.SIGSTKFLT,
	}
	for number := syscall.Signal(firstRealTime); number <= lastRealTime; number++ {
		numbers = append(numbers, number)
	}
	return supervisor.Notify(deliver, numbers...)
}

// RunShim runs an agent, and passes it the signals meant for the job.
func RunShim() (status int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 1, err
	}
	var signals [2]int
	if err := unix.Pipe2(signals[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return 1, fmt.Errorf("pipe: %w", err)
	}
	process.AdoptOrphans()
	supervisor := process.NewSupervisor()
	if err := catchJobSignals(supervisor, func(number syscall.Signal) { _, _ = unix.Write(signals[1], []byte{byte(number)}) }); err != nil {
		return 1, err
	}
	supervisor.ReserveThreads(2)
	exit, err := supervisor.Run(process.Command{
		Path: self, Args: []string{self, protocol.AgentMode}, Env: os.Environ(), Dir: "/", Files: []int{0, 1, 2, shimDescriptor: signals[0]}, Outlives: true,
	}, 0)
	if err != nil {
		return 1, fmt.Errorf("cannot start the agent: %w", err)
	}
	supervisor.KillOrphans()
	return process.ShellStatus(exit.Status), nil
}

// shimsSignals is closed when the shim has died.
func shimsSignals() <-chan syscall.Signal {
	numbers, shim := make(chan syscall.Signal), os.NewFile(shimDescriptor, "shim")
	go func() {
		defer close(numbers)
		for number := make([]byte, 1); ; numbers <- syscall.Signal(number[0]) {
			if _, err := shim.Read(number); err != nil {
				return
			}
		}
	}()
	return numbers
}
