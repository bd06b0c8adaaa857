package mpi

// This file decides which protocols a step is offered.

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/route"
	"glaunch/launcher/internal/step"
	"glaunch/pmi"
	pminode "glaunch/pmi/node"
)

const offerVariable = "GLAUNCH_MPI"

// offer is how a step's ranks find each other. See pminode.Config for the flags.
type offer struct {
	Protocol           string
	AsSrun, InSlurmJob bool
	IsMpiexec          bool
	Mpiexec            options.Mpiexec
	Universe           int
	Parent             *pmi.Parent
}

// statusForPeers is how a task's end counts for the other ranks.
func (o *offer) statusForPeers(status int) int {
	if o.Mpiexec.Survives {
		return 0
	}
	return status
}

func checkVariable(env slurm.Env) error {
	if wish := env.Get(offerVariable); !slices.Contains([]string{"", "all", "site", "none", "pmi2", "pmix"}, wish) {
		return fmt.Errorf("%s is %.40q; set it to site, all, none, pmi2 or pmix, or unset it", offerVariable, wish)
	}
	return nil
}

func offerFor(s *step.Setting, request *step.Request, tasks int) offer {
	chosen := offer{InSlurmJob: s.InSlurmJob}
	chosen.Mpiexec, chosen.IsMpiexec = options.ParseMpiexec(s.Caller.Getenv(options.MpiexecVariable))
	wish := s.Caller.Getenv(offerVariable)
	switch {
	case chosen.IsMpiexec:
	case wish == "site" || wish == "" && s.AsSrun && s.InSlurmJob:
		chosen.AsSrun, chosen.Protocol = true, cmp.Or(request.MPI, s.Site.MpiDefault, "none")
	case request.MPI != "" && !isLeftBySlurm(s, request):
		chosen.Protocol = request.MPI
	case wish == "all":
	case wish != "":
		chosen.Protocol = wish
	case len(request.Components) == 1 && submitsAJob(request.Components[0].Command, tasks):
		chosen.Protocol = "none"
	}
	return chosen
}

// isLeftBySlurm tells a SLURM_MPI_TYPE that the real srun has put into a shell, such as salloc's. That is the type of the
// shell's own step, which is the site's default or none.
func isLeftBySlurm(s *step.Setting, request *step.Request) bool {
	return !request.MPITyped && s.Caller.Getenv("SLURM_STEP_LAUNCHER_PORT") != "" &&
		(request.MPI == "none" || strings.HasPrefix(s.Site.MpiDefault, request.MPI))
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

// submitsAJob finds the steps that can do without an offer, and would pass it on: they call sbatch by its path, and so not sbatchScript.
func submitsAJob(command []string, tasks int) bool {
	if len(command) == 0 {
		return false
	}
	return path.Base(command[0]) == "sbatch" || tasks == 1 && slices.ContainsFunc(command, namesSbatch)
}

func namesSbatch(argument string) bool {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\n;&|()[],`'\"", r) }
	return strings.Contains(argument, "sbatch") &&
		slices.ContainsFunc(strings.FieldsFunc(argument, isSeparator), func(word string) bool { return strings.HasSuffix(word, "/sbatch") })
}
