package process

// This file turns a Command into the system calls that its child makes.

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	signalSetBytes = 8
	pidRoom        = 10 // digits of the largest process id
)

func (s *script) must(number uintptr, args ...uintptr) {
	next := call{number: number}
	copy(next.args[:], args)
	s.calls = append(s.calls, next)
}

func (s *script) try(number uintptr, args ...uintptr) {
	s.must(number, args...)
	s.calls[len(s.calls)-1].optional = true
}

// address pins a value to the heap for the script's life, so that its address can travel as a number.
func address[T any](s *script, value *T) uintptr {
	s.keep = append(s.keep, unsafe.Pointer(value))
	return uintptr(unsafe.Pointer(value))
}

// texts lays strings out as C does, in one block, and returns the block and their addresses.
func (s *script) texts(texts []string) (block []byte, addresses []uintptr) {
	size := 1
	for _, text := range texts {
		size += len(text) + 1
	}
	block = make([]byte, size)
	addresses = make([]uintptr, len(texts)+1)
	start, used := address(s, &block[0]), 0
	for index, text := range texts {
		addresses[index] = start + uintptr(used)
		used += copy(block[used:], text) + 1
	}
	return block[:used], addresses
}

func (s *script) text(text string) uintptr {
	_, addresses := s.texts([]string{text})
	return addresses[0]
}

func (s *script) detach(command *Command, self int) {
	if !command.KeepsSession {
		s.must(unix.SYS_SETSID)
	}
	if !command.Outlives {
		s.must(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL))
		s.parent = uintptr(self)
	}
}

// arrangeFiles moves the files to descriptors 0, 1, 2, …, and closes those from there up to highest.
func (s *script) arrangeFiles(files []int, highest int) {
	spare := len(files)
	for _, fd := range files {
		spare = max(spare, fd+1)
	}
	sources := make([]int, len(files))
	for target, fd := range files {
		sources[target] = fd
		if fd < target { // it would be overwritten before its turn
			s.must(unix.SYS_DUP3, uintptr(fd), uintptr(spare), unix.O_CLOEXEC)
			sources[target] = spare
			spare++
		}
	}
	for target, fd := range sources {
		if fd == target {
			s.must(unix.SYS_FCNTL, uintptr(fd), unix.F_SETFD, 0)
		} else {
			s.must(unix.SYS_DUP3, uintptr(fd), uintptr(target), 0)
		}
	}
	s.try(unix.SYS_CLOSE_RANGE, uintptr(len(files)), math.MaxUint32, 0)
	for fd := len(files); fd <= highest; fd++ {
		s.try(unix.SYS_CLOSE, uintptr(fd))
	}
}

func (s *script) bind(command *Command) {
	if cpus := command.CPUs.Words(); len(cpus) > 0 {
		s.must(unix.SYS_SCHED_SETAFFINITY, 0, uintptr(len(cpus)*8), address(s, &cpus[0]))
	}
	if nodes := command.Memory.Words(); len(nodes) > 0 {
		mode := uintptr(unix.MPOL_BIND)
		if command.PreferMemory {
			mode = unix.MPOL_PREFERRED
		}
		// The kernel reads one bit fewer than it is told.
		s.must(unix.SYS_SET_MEMPOLICY, mode, address(s, &nodes[0]), uintptr(len(nodes)*64+1))
	}
}

func (s *script) settle(command *Command, openFiles Limit) {
	if command.Terminal {
		s.must(unix.SYS_IOCTL, 0, unix.TIOCSCTTY, 0)
	}
	if command.Dir != "" {
		s.must(unix.SYS_CHDIR, s.text(command.Dir))
	}
	if command.Umask != nil {
		s.must(unix.SYS_UMASK, uintptr(*command.Umask))
	}
	s.limit(openFiles)
	for _, limit := range command.Limits {
		s.limit(limit)
	}
	s.limit(markLimit(command.Mark))
}

// limit sets a soft limit, as far as the hard one allows.
func (s *script) limit(limit Limit) {
	current := new(unix.Rlimit)
	if unix.Prlimit(0, limit.Resource, nil, current) == nil && current.Cur != limit.Soft {
		current.Cur = min(limit.Soft, current.Max)
		s.must(unix.SYS_PRLIMIT64, 0, uintptr(limit.Resource), address(s, current), 0)
	}
}

// resetSignals drops Go's handlers, which must never run in the child, and whatever the caller ignored.
func (s *script) resetSignals(staysIgnored syscall.Signal) {
	zeros := address(s, new([4]uint64)) // both the default action and the empty set
	for number := syscall.Signal(1); number <= unix.SIGSYS; number++ {
		if number != unix.SIGKILL && number != unix.SIGSTOP && number != staysIgnored {
			s.must(unix.SYS_RT_SIGACTION, uintptr(number), zeros, 0, signalSetBytes)
		}
	}
	s.must(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, zeros, 0, signalSetBytes)
}

func (s *script) exec(command *Command) {
	env := command.Env
	if command.PIDVariable != "" {
		env = append(env[:len(env):len(env)], command.PIDVariable+"="+strings.Repeat("\x00", pidRoom))
	}
	block, variables := s.texts(env)
	if command.PIDVariable != "" {
		s.pidDigits = block[len(block)-pidRoom-1:]
	}
	_, args := s.texts(command.Args)
	s.must(unix.SYS_EXECVE, s.text(command.Path), address(s, &args[0]), address(s, &variables[0]))
}

func (s *script) start(makeChild func(*script) int) (int, error) {
	s.mask = math.MaxUint64
	pid := makeChild(s)
	runtime.KeepAlive(s)
	if pid >= 0 {
		return pid, nil
	}
	err := syscall.Errno(-pid)
	if errors.Is(err, unix.EAGAIN) {
		return 0, fmt.Errorf("fork: %w; the limit on processes (ulimit -u) is reached", err)
	}
	return 0, fmt.Errorf("fork: %w", err)
}

// failure words what the child could not do, or returns nil if it runs the program.
func (s *script) failure(command *Command) error {
	if s.errno == 0 {
		return nil
	}
	switch s.calls[s.failedCall].number {
	case unix.SYS_EXECVE:
		return &ExecError{Path: command.Path, Errno: s.errno}
	case unix.SYS_SCHED_SETAFFINITY:
		return fmt.Errorf("cannot bind to CPUs %s, which are offline or outside this process's cpuset: %w", command.CPUs, s.errno)
	case unix.SYS_SET_MEMPOLICY:
		return fmt.Errorf("cannot bind memory to NUMA nodes %s: %w", command.Memory, s.errno)
	case unix.SYS_CHDIR:
		return fmt.Errorf("cannot enter %s: %w", command.Dir, s.errno)
	}
	return fmt.Errorf("cannot set up the process (system call %d): %w", s.calls[s.failedCall].number, s.errno)
}
