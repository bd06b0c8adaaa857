// Package handover has the real srun run the steps whose route leads there.
package handover

import (
	"fmt"
	"os"
	"strings"
	"time"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

const (
	quietWait = 5 * time.Second
	// matchedVersion is the release of Slurm whose srun glaunch follows.
	matchedVersion = "slurm 26.05.3"
)

// Call is one command line on its way to the real srun.
type Call struct {
	Args       []string // without the program's name
	Env        slurm.Env
	Supervisor *process.Supervisor
	Console    *text.Console
}

// Become has srun take this process's place. The invocation is nil, or has no components, if glaunch could not read the line.
func (c Call) Become(srun string, invocation *options.Invocation) error {
	args := append([]string{"srun"}, c.Args...)
	if invocation != nil && len(invocation.Components) > 0 {
		args = commandLine(step.NewRequest(invocation), func(_ int, part options.SrunPart) []string { return part.Options })
	}
	c.Console.Flush(text.MessageLimit)
	return fmt.Errorf("cannot run %s: %w", srun, c.Supervisor.Exec(srun, args, os.Environ()))
}

// SrunVersion answers "srun --version". mpirun chooses its options by it, so outside
// a job, where the real srun gets those options, it is that one's answer.
func (c Call) SrunVersion() string {
	srun, err := slurm.FindSrun(c.Env)
	if err != nil || !job.IsOutside(c.Env) {
		return matchedVersion
	}
	answer, err := c.Supervisor.Output(process.Command{Path: srun, Args: []string{srun, "--version"}, Env: os.Environ()}, quietWait)
	if words := strings.Fields(string(answer)); err == nil && len(words) == 2 {
		return "slurm " + words[1]
	}
	return matchedVersion
}
