package handover

// This file learns the id that Slurm gives a step. srun tells it to its prolog, before any task starts.

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"glaunch/launcher/internal/sys/process"
)

// prologScript sends the id, and then becomes the prolog whose place it took, if the answer names one.
const prologScript = `#!/bin/sh
echo "$SLURM_JOB_ID.$SLURM_STEP_ID" >%s
IFS= read -r glaunch_prolog <%s
[ -z "$glaunch_prolog" ] || exec "$glaunch_prolog" "$@"
`

// prolog exists only in this process's memory.
type prolog struct {
	script, questions, asking, answers, answering *os.File
}

func newProlog(displaced string, identify func(job string, step int)) (*prolog, error) {
	var p prolog
	var failures [3]error
	p.questions, p.asking, failures[0] = os.Pipe()
	p.answers, p.answering, failures[1] = os.Pipe()
	p.script, failures[2] = process.MemoryFile(fmt.Appendf(nil, prologScript, pathOf(p.asking), pathOf(p.answers)))
	go func() {
		for lines := bufio.NewScanner(p.questions); lines.Scan(); {
			job, number, _ := strings.Cut(lines.Text(), ".")
			step, err := strconv.Atoi(number)
			if err == nil {
				identify(job, step)
			}
			_, _ = p.answering.WriteString(displaced + "\n") // its reading end is ours too
		}
	}()
	return &p, errors.Join(failures[:]...)
}

func (p *prolog) path() string { return pathOf(p.script) }

func pathOf(file *os.File) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), file.Fd()) }

func (p *prolog) close() {
	for _, file := range [...]*os.File{p.script, p.questions, p.asking, p.answers, p.answering} {
		_ = file.Close() // nothing is left to write
	}
}
