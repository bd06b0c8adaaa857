package mpiexec

// This file is -output-filename: it sorts glaunch's labelled lines into Open MPI's tree of files.

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/sys/process"
)

// sorter takes one of glaunch's two streams.
type sorter struct {
	line    *commandLine
	console io.Writer
	paths   []string // by rank
}

func (l *commandLine) runToFiles(step *exec.Cmd, ranks int) error {
	stdout, stderr := sorter{line: l, console: os.Stdout}, sorter{line: l, console: os.Stderr}
	if err := cmp.Or(stdout.create("stdout", ranks), stderr.create("stderr", ranks)); err != nil {
		return fmt.Errorf("-output-filename: %w", err)
	}
	step.Stdin, step.SysProcAttr = os.Stdin, &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}
	output, outputErr := step.StdoutPipe()
	errorOutput, errorErr := step.StderrPipe()
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, unix.SIGHUP, unix.SIGINT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2)
	if err := cmp.Or(outputErr, errorErr, step.Start()); err != nil {
		return err
	}
	go forward(signals, step.Process)
	sorted := make(chan error)
	go func() { sorted <- stderr.sort(errorOutput) }()
	lost := cmp.Or(stdout.sort(output), <-sorted)
	return cmp.Or(lost, step.Wait())
}

// forward leaves out a terminal's Ctrl-C, which glaunch gets by itself and must not count twice.
func forward(signals <-chan os.Signal, glaunch *os.Process) {
	for number := range signals {
		if number != unix.SIGINT || !process.InForeground(0) {
			_ = glaunch.Signal(number)
		}
	}
}

func (s *sorter) create(stream string, ranks int) error {
	for rank := range ranks {
		path := filepath.Join(s.line.outputDir, "1", fmt.Sprintf("rank.%0*d", len(strconv.Itoa(ranks)), rank), stream)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, nil, 0o666)); err != nil {
			return err
		}
		s.paths = append(s.paths, path)
	}
	return nil
}

// sort reads to the end whatever goes wrong, so that no rank is held up. It writes whenever it would have to wait.
func (s *sorter) sort(labelled io.Reader) (lost error) {
	in, pending := bufio.NewReaderSize(labelled, 1<<20), map[int][]byte{}
	var shown []byte
	for {
		line, err := in.ReadBytes('\n')
		label, words, isLabelled := bytes.Cut(line, []byte(": "))
		rank, badRank := strconv.Atoi(string(bytes.TrimLeft(label, " ")))
		isLabelled = isLabelled && badRank == nil && rank >= 0 && rank < len(s.paths)
		if isLabelled {
			pending[rank] = append(pending[rank], words...)
		}
		switch {
		case !isLabelled || s.line.label && !s.line.onlyToFiles:
			shown = append(shown, line...)
		case !s.line.onlyToFiles:
			shown = append(shown, words...)
		}
		if buffered, _ := in.Peek(in.Buffered()); bytes.IndexByte(buffered, '\n') >= 0 {
			continue
		}
		for rank, data := range pending {
			lost = cmp.Or(lost, appendTo(s.paths[rank], data))
		}
		_, _ = s.console.Write(shown)
		clear(pending)
		shown = shown[:0]
		if err != nil {
			return lost
		}
	}
}

// appendTo keeps no file open, since there may be more ranks than descriptors.
func appendTo(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
