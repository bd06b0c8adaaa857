package launcher

// This file ties a step of the real srun to the job.

import (
	"os"
	"slices"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/handover"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/step"
)

// parse asks the site's srun only about a line that the table does not explain.
func (l *launcher) parse(args []string) (*options.Invocation, error) {
	invocation, usage := options.Parse(args, os.LookupEnv)
	if usage == nil && invocation.Unknown == nil || job.CheckSrun(os.LookupEnv) != nil {
		return invocation, usage
	}
	srun, err := slurm.FindSrun(os.LookupEnv)
	if err != nil {
		return invocation, usage
	}
	return options.ParseAtSite(args, os.LookupEnv, handover.Spank{Srun: srun, Env: os.LookupEnv, Supervisor: l.supervisor})
}

func (l *launcher) announceRoute() {
	if l.Why != "" && !l.isDryRun() {
		l.console.Notice("handing this step to " + l.Srun + ": " + l.Why)
	}
	for _, warning := range l.Warnings {
		l.console.Warning(warning)
	}
}

// delegate leaves out the plugins whose work srun does.
func (l *launcher) delegate(runner *step.Runner, books job.Books) {
	runner.Delegate = &handover.Srun{Path: l.Srun, Job: l.Job, Ledger: books, TaskProlog: handover.TaskPrologFor(l.invocation)}
	runner.Plugins = slices.DeleteFunc(slices.Clone(runner.Plugins), func(plugin step.Plugin) bool { return plugin.NativeOnly })
}
