package process

// This file says why a program could not be run. The kernel's word for a script saved on Windows is that there is no such file.

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// ExecError says that a child was set up, but its program could not be run.
type ExecError struct {
	Path  string
	Errno syscall.Errno
	Cause string // where the errno misleads
}

// NewExecError looks into the file at path, as seen from dir.
func NewExecError(path, dir string, errno syscall.Errno) *ExecError {
	e := &ExecError{Path: path, Errno: errno}
	if errno != unix.ENOENT && errno != unix.ENOEXEC {
		return e
	}
	if dir != "" {
		path = Within(dir, path)
	}
	if !IsProgram(path) {
		return e
	}
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		const kernelReads = 256
		start, _ := io.ReadAll(io.LimitReader(file, kernelReads))
		e.Cause = causeIn(string(start), errno)
	}
	return e
}

func causeIn(start string, errno syscall.Errno) string {
	line, _, _ := strings.Cut(start, "\n")
	interpreter, isScript := strings.CutPrefix(line, "#!")
	switch words := strings.Fields(interpreter); {
	case strings.HasPrefix(line, "\x7fELF") && errno == unix.ENOENT:
		return "the program is there, but not the loader that it was linked with"
	case strings.HasPrefix(line, "\x7fELF"):
		return "it was not built for this kind of machine"
	case strings.HasPrefix(line, "\ufeff#!"):
		return "the script begins with a byte order mark; save it without"
	case !isScript || len(words) == 0:
		return "a script must begin with a line such as #!/bin/bash"
	case strings.HasSuffix(line, words[0]+"\r"):
		return "bad interpreter, since the script has Windows line ends; convert it with dos2unix"
	default:
		return fmt.Sprintf("bad interpreter %q", words[0])
	}
}

func (e *ExecError) Error() string {
	message := fmt.Sprintf("execve(): %s: %s", e.Path, Describe(e.Errno.Error()))
	if e.Cause != "" {
		message += " (" + e.Cause + ")"
	}
	return message
}

func (e *ExecError) Unwrap() error { return e.Errno }
