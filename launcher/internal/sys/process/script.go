package process

// This file turns a Command into the system calls that its child makes.

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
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

func (s *script) tag(tag Tag) {
	if tag != 0 {
		for _, resource := range carriers() {
			s.limit(Limit{resource, uint64(tag)})
		}
	}
}

func (s *script) open(path string, flags uintptr) {
	s.try(unix.SYS_OPENAT, 0, s.text(path), flags|unix.O_CLOEXEC) // the path is absolute
}

// onOpened has the latest call work on the file that was opened last.
func (s *script) onOpened() { s.calls[len(s.calls)-1].onOpened = true }

func (s *script) adjustOOMScore(score int) {
	if score > 0 {
		digits := strconv.Itoa(score)
		s.open("/proc/self/oom_score_adj", unix.O_WRONLY)
		s.try(unix.SYS_WRITE, 0, s.text(digits), uintptr(len(digits)))
		s.onOpened()
	}
}

// arrangeFiles moves the files to their numbers and closes the rest: without close_range, up to highest.
func (s *script) arrangeFiles(command *Command, highest int) {
	moves := make([]Placement, 0, len(command.Files)+len(command.Extra))
	for number, fd := range command.Files {
		moves = append(moves, Placement{fd, number})
	}
	moves = append(moves, command.Extra...)
	s.saveOverwritten(moves)
	if slices.Contains(command.Files, Null) {
		s.open(os.DevNull, unix.O_RDWR)
		s.calls[len(s.calls)-1].optional = false
		s.must(unix.SYS_FCNTL, 0, unix.F_DUPFD_CLOEXEC, uintptr(len(command.Files))) // out of the others' way
		s.onOpened()
	}
	next := 0
	for _, move := range moves {
		if move.FD == move.Number {
			s.must(unix.SYS_FCNTL, uintptr(move.FD), unix.F_SETFD, 0)
			continue
		}
		s.must(unix.SYS_DUP3, uintptr(move.FD), uintptr(move.Number), 0)
		if move.FD == Null {
			s.onOpened()
		}
	}
	for _, move := range append(moves, Placement{Number: math.MaxInt32}) {
		if next < move.Number {
			s.try(unix.SYS_CLOSE_RANGE, uintptr(next), uintptr(move.Number-1), 0)
		}
		for ; next < move.Number && next <= highest; next++ {
			s.try(unix.SYS_CLOSE, uintptr(next))
		}
		next = move.Number + 1
	}
}

// saveOverwritten copies each file that would be overwritten before its turn to a number that no move uses.
func (s *script) saveOverwritten(moves []Placement) {
	spare := 0
	for index, move := range moves {
		if !slices.ContainsFunc(moves[:index], func(earlier Placement) bool { return earlier.Number == move.FD }) {
			continue
		}
		for slices.ContainsFunc(moves, func(other Placement) bool { return other.FD == spare || other.Number == spare }) {
			spare++
		}
		s.must(unix.SYS_DUP3, uintptr(move.FD), uintptr(spare), unix.O_CLOEXEC)
		moves[index].FD = spare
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

func (s *script) setAttributes(command *Command, inherited ...Limit) {
	if command.Terminal {
		s.must(unix.SYS_IOCTL, 0, unix.TIOCSCTTY, 0)
	}
	if command.Dir != "" {
		s.must(unix.SYS_CHDIR, s.text(command.Dir))
	}
	if command.Umask != nil {
		s.must(unix.SYS_UMASK, uintptr(*command.Umask))
	}
	if command.Nice != nil {
		s.try(unix.SYS_SETPRIORITY, unix.PRIO_PROCESS, 0, uintptr(*command.Nice))
	}
	for _, limit := range inherited {
		if !slices.ContainsFunc(command.Limits, func(own Limit) bool { return own.Resource == limit.Resource }) {
			s.limit(limit)
		}
	}
	for _, limit := range command.Limits {
		s.limit(limit)
	}
}

// limit sets a soft limit, as far as the hard one allows.
func (s *script) limit(limit Limit) {
	if own := ownLimit(limit.Resource); own.Cur != limit.Soft {
		s.must(unix.SYS_PRLIMIT64, 0, uintptr(limit.Resource), address(s, &unix.Rlimit{Cur: min(limit.Soft, own.Max), Max: own.Max}), 0)
	}
}

// resetSignals drops Go's handlers, which must never run in the child, and whatever the caller ignored.
func (s *script) resetSignals(command *Command) {
	zeros := address(s, new([4]uint64)) // both the default action and the empty set
	for number := syscall.Signal(1); number <= unix.SIGSYS; number++ {
		if number != unix.SIGKILL && number != unix.SIGSTOP {
			s.must(unix.SYS_RT_SIGACTION, uintptr(number), zeros, 0, signalSetBytes)
		}
	}
	if command.Ignores != 0 {
		s.must(unix.SYS_RT_SIGACTION, uintptr(command.Ignores), address(s, &action{handler: ignored}), 0, signalSetBytes)
	}
	if command.IgnoresHangup {
		s.must(unix.SYS_RT_SIGACTION, uintptr(unix.SIGHUP), address(s, &action{handler: ignored}), 0, signalSetBytes)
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
		return NewExecError(command.Path, command.Dir, s.errno)
	case unix.SYS_SCHED_SETAFFINITY:
		return fmt.Errorf("cannot bind to CPUs %s, which are offline or outside this process's cpuset: %w", command.CPUs, s.errno)
	case unix.SYS_SET_MEMPOLICY:
		return fmt.Errorf("cannot bind memory to NUMA nodes %s: %w", command.Memory, s.errno)
	case unix.SYS_CHDIR:
		return fmt.Errorf("cannot enter %s: %w", command.Dir, s.errno)
	}
	return fmt.Errorf("cannot set up the process (system call %d): %w", s.calls[s.failedCall].number, s.errno)
}
