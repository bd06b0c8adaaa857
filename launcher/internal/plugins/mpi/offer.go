package mpi

// This file decides which protocols a step is offered.

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	pminode "glaunch/pmi/node"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/route"
	"glaunch/launcher/internal/step"
)

const offerVariable = "GLAUNCH_MPI"

// offer is how a step's ranks find each other. See pminode.Config for the flags.
type offer struct {
	Protocol           string
	AsSrun, InSlurmJob bool
}

func checkVariable(env slurm.Env) error {
	if wish := env.Get(offerVariable); !slices.Contains([]string{"", "all", "site", "none", "pmi2", "pmix"}, wish) {
		return fmt.Errorf("%s is %.40q; set it to site, all, none, pmi2 or pmix, or unset it", offerVariable, wish)
	}
	return nil
}

func offerFor(s *step.Setting, request *step.Request, tasks int) offer {
	chosen := offer{Protocol: request.MPI, InSlurmJob: s.InSlurmJob}
	switch wish := s.Caller.Getenv(offerVariable); {
	case wish == "site":
		chosen.AsSrun, chosen.Protocol = true, cmp.Or(chosen.Protocol, s.Site.MpiDefault, "none")
	case chosen.Protocol != "" || wish == "all":
	case wish != "":
		chosen.Protocol = wish
	case len(request.Components) == 1 && submitsAJob(request.Components[0].Command, tasks):
		chosen.Protocol = "none"
	}
	return chosen
}

// ReasonsForSrun lists why only the real srun can serve a step's MPI.
func ReasonsForSrun(call *route.Call, found *job.Job) (reasons []string) {
	settings := &call.Invocation.Step
	if wish := call.Env.Get(offerVariable); found.Site.MPI != "" && settings.MPI == "" && (wish == "" || wish == "site") {
		reasons = append(reasons, fmt.Sprintf("the site's MpiDefault=%s needs Slurm's plugin, unless --mpi names another", found.Site.MPI))
	}
	// Where there is no srun to go to, tasks lose the variable, and Intel MPI speaks PMI-1 by itself.
	if pminode.IsSlurmsPMI1(call.Env.Get(pminode.IntelLibraryVariable)) && found.InSlurm && settings.Farm.List == "" {
		reasons = append(reasons, pminode.IntelLibraryVariable+" names Slurm's PMI-1 library, which speaks to srun alone; unset it to run the step here")
	}
	return reasons
}

// submitsAJob finds the calls of sbatch that would copy the offer into the next job, and can do without one.
// Under bash there is no need: the offer has a function for that.
func submitsAJob(command []string, tasks int) bool {
	if len(command) == 0 {
		return false
	}
	program := path.Base(command[0])
	return program == "sbatch" || tasks == 1 && program != "bash" && slices.ContainsFunc(command, namesSbatch)
}

func namesSbatch(argument string) bool {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\n;&|()[],`'\"", r) }
	return strings.Contains(argument, "sbatch") &&
		slices.ContainsFunc(strings.FieldsFunc(argument, isSeparator), func(word string) bool { return path.Base(word) == "sbatch" })
}

// srunWouldNotJoin tells whether an unchanged script may count on each task being a job of its own.
func (o offer) srunWouldNotJoin(s *step.Setting) bool {
	return s.AsSrun && o.InSlurmJob && o.Protocol == "" && s.Caller.Getenv(offerVariable) == "" && cmp.Or(s.Site.MpiDefault, "none") == "none"
}
