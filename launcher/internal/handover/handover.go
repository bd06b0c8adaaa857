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
	"glaunch/launcher/internal/route"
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
	Invocation *options.Invocation
	Env        slurm.Env
	Supervisor *process.Supervisor
	Console    *text.Console
}

// Run returns srun's status, unless srun has taken this process's place. A step of this job first waits for glaunch's to leave its nodes.
func (c Call) Run(chosen route.Route) (int, error) {
	if chosen.Why != "" {
		c.Console.Notice("handing this step to " + chosen.Srun + ": " + chosen.Why)
	}
	for _, warning := range chosen.Warnings {
		c.Console.Warning(warning)
	}
	if chosen.Executor == route.Other {
		return 0, c.become(chosen.Srun)
	}
	return c.runInJob(chosen.Srun)
}

func (c Call) become(srun string) error {
	c.Console.Flush(text.MessageLimit)
	return fmt.Errorf("cannot run %s: %w", srun, c.Supervisor.Exec(srun, append([]string{"srun"}, c.Args...), os.Environ()))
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
