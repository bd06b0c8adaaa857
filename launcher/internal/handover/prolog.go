package handover

// This file learns the id that Slurm gives a step. srun tells it to its prolog, before any task starts.

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/sys/process"
)

// prologScript sends the id, and then becomes the prolog whose place it took, if the answer names one.
const prologScript = `#!/bin/sh
echo "$SLURM_JOB_ID.$SLURM_STEP_ID" >%s
IFS= read -r glaunch_prolog <%s
[ -z "$glaunch_prolog" ] || exec "$glaunch_prolog" "$@"
`

// withProlog returns srun's arguments with the script, which exists only in this process's memory.
func (s *srunChild) withProlog(args []string, usersProlog string) ([]string, error) {
	questions, asking, err := os.Pipe()
	answers, answering, err2 := os.Pipe()
	if err = errors.Join(err, err2); err != nil {
		return nil, err
	}
	script, err := process.MemoryFile(fmt.Appendf(nil, prologScript, pathOf(asking), pathOf(answers)))
	if err != nil {
		return nil, err
	}
	displaced := cmp.Or(usersProlog, s.job.Site.SrunProlog)
	if strings.EqualFold(displaced, "none") {
		displaced = ""
	}
	option := "--prolog=" + pathOf(script)
	go func() {
		defer func() { _, _, _ = script.Close(), asking.Close(), answers.Close() }() // and not by the garbage collector
		for lines := bufio.NewScanner(questions); lines.Scan(); {
			s.identify(lines.Text())
			_, _ = answering.WriteString(displaced + "\n") // its reading end is ours too
		}
	}()
	return append([]string{option}, withoutProlog(args, usersProlog)...), nil
}

func pathOf(file *os.File) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), file.Fd()) }

// withoutProlog removes the option that names a prolog, which would override an earlier one.
func withoutProlog(args []string, prolog string) []string {
	for index, arg := range args {
		name, value, attached := strings.Cut(arg, "=")
		end := index + 1
		if !attached && end < len(args) {
			value, end = args[end], end+1
		}
		if prolog != "" && value == prolog && len(name) >= len("--prol") && strings.HasPrefix("--prolog", name) {
			return slices.Concat(args[:index], args[end:])
		}
	}
	return args
}

// identify enters the step's id in the ledger, with what Slurm has given it.
func (s *srunChild) identify(step string) {
	_, number, _ := strings.Cut(step, ".")
	id, err := strconv.Atoi(number)
	if err != nil || !s.slurmStep.CompareAndSwap(nil, &step) {
		return
	}
	as := ledger.SlurmStep{ID: id, Renumbered: s.renumbered}
	client := slurm.Client{Env: s.Env, Supervisor: s.Supervisor}
	rows, _ := client.Queue([]string{"Nodes", "NumTasks", "NumCPUs"}, "--steps="+step) // the id is of use even alone
	for _, row := range rows {
		tasks, _ := strconv.Atoi(row[1])
		cpus, _ := strconv.Atoi(row[2])
		as.Nodes, as.Tasks, as.CPUs = strings.TrimPrefix(as.Nodes+","+row[0], ","), as.Tasks+tasks, as.CPUs+cpus
	}
	if err := s.books.Identify(s.id, as); err != nil {
		s.Console.Warning(err.Error())
	}
}
