package process

// This file runs the programs that glaunch waits for, and those that it leaves running.

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/sys/helpers"
)

// ErrTimeLimit is the answer of Run and Output for a command that they had to kill.
var ErrTimeLimit = errors.New("it did not end in time")

// Run starts a command and waits for it. After a limit other than 0 it kills the command's process group.
func (s *Supervisor) Run(command Command, limit time.Duration) (Exit, error) {
	ended := make(chan Exit, 1)
	pid, err := s.Start(command, func(exit Exit) { ended <- exit })
	if err != nil {
		return Exit{}, err
	}
	var late <-chan time.Time
	if limit > 0 {
		late = time.After(limit)
	}
	select {
	case exit := <-ended:
		return exit, nil
	case <-late: // one that hangs in a driver would never end
		s.SignalGroup(pid, unix.SIGKILL)
		return Exit{}, ErrTimeLimit
	}
}

// Failure is a command that ran and did not succeed.
type Failure struct {
	Status int    // as a shell reports it
	Said   string // on its standard error
}

func (f *Failure) Error() string { return cmp.Or(f.Said, fmt.Sprintf("status %d", f.Status)) }

// Output is Run for a command that reads nothing, and returns what it wrote, also with an error. Its standard error
// goes into that error, unless Files names one. The streams are files in memory, so a process that it leaves behind keeps nobody waiting.
func (s *Supervisor) Output(command Command, limit time.Duration) ([]byte, error) {
	var streams [2]*os.File
	files := []int{Null}
	for index := range streams {
		var err error
		if streams[index], err = MemoryFile(nil); err != nil {
			return nil, err
		}
		defer streams[index].Close()
		files = append(files, int(streams[index].Fd()))
	}
	if len(command.Files) > 2 {
		files = append(files[:2], command.Files[2:]...)
	}
	command.Files = files
	exit, err := s.Run(command, limit)
	if err == nil && exit.Status != 0 {
		err = &Failure{ShellStatus(exit.Status), strings.TrimSpace(string(contents(streams[1])))}
	}
	return contents(streams[0]), err
}

// MemoryFile returns a file with no name that holds data, to be read from its start.
func MemoryFile(data []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("glaunch", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("memfd_create: %w", err)
	}
	file := os.NewFile(uintptr(fd), "memory")
	if _, err := file.WriteAt(data, 0); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_APPEND) // writers that share it cannot overwrite each other
	return file, err
}

func contents(file *os.File) []byte {
	var data bytes.Buffer
	_, _ = data.ReadFrom(io.NewSectionReader(file, 0, 1<<62)) // memory does not fail
	return data.Bytes()
}

// StartDaemon runs glaunch with one argument, as nobody's descendant and in no step, which keeps it from the
// signals that Slurm sends down the script's process tree. It reads input on descriptor 0, and has files from 3 on.
func (s *Supervisor) StartDaemon(mode string, input []byte, files ...*os.File) error {
	self, err := helpers.Glaunch()
	if err != nil {
		return err
	}
	memory, err := MemoryFile(input)
	if err != nil {
		return err
	}
	defer memory.Close()
	command := Command{Path: self, Args: []string{self, mode}, Env: os.Environ(), Files: []int{int(memory.Fd()), Null, Null}, Tag: NoTag, Outlives: true}
	for _, file := range files {
		command.Files = append(command.Files, int(file.Fd()))
	}
	steps := s.prepare(&command, s.highest, 0)
	steps.must(unix.SYS_CLONE, uintptr(unix.SIGCHLD))
	steps.resetSignals(&Command{})
	steps.exec(&command)
	if _, err := s.create(steps, (*script).spawn, func(Exit) {}); err != nil {
		return err
	}
	return steps.failure(&command)
}
