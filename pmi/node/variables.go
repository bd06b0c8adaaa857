package node

// This file makes the tasks' variables. A bare name removes what an outer step has left in the environment.

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"glaunch/pmi"
	"glaunch/pmi/internal/loopback"
	"glaunch/pmi/internal/pmi2"
	"glaunch/pmi/internal/pmix"
)

// pmiTripwire stands where MPICH looks for a server's address. MPICH then fails and prints
// this text; with no address at all, each task would silently be a job of one rank.
const pmiTripwire = "PMI_PORT=nothing, since --mpi=pmix was given; this program needs --mpi=pmi2 or no --mpi"

// IntelLibraryVariable names the library through which Intel MPI speaks PMI, if not by itself.
const IntelLibraryVariable = "I_MPI_PMI_LIBRARY"

// IsSlurmsPMI1 tells a library that speaks Slurm's own protocol to srun, whatever is offered.
func IsSlurmsPMI1(library string) bool { return strings.HasPrefix(path.Base(library), "libpmi.so") }

func (s *Server) variablesFor(acceptor *loopback.Acceptor) []string {
	port := 0
	if acceptor != nil {
		port = acceptor.Port
	}
	return slices.Concat(s.pmiVariables(port), s.pmixVariables(port), s.slurmVariables(port))
}

func (s *Server) taskVariables(shared []string, rank int) []string {
	number := strconv.Itoa(rank)
	env := append(make([]string, 0, len(shared)+3), shared...)
	if s.offered&pmi.PMIx != 0 {
		env = append(env, "PMIX_RANK="+number)
	}
	if s.offered&pmi.PMI != 0 {
		env = append(env, "PMI_RANK="+number)
	}
	if s.offered&pmi.PMI != 0 && !s.usesDescriptor() {
		env = append(env, "PMI_ID="+number)
	}
	return env
}

func (s *Server) pmiVariables(port int) []string {
	switch s.offered {
	case 0:
		return []string{"PMI_SPAWNED", "PMI_PORT", "PMI_ID", "PMI_FD", "PMI_RANK", "PMI_SIZE", "PMI_JOBID"}
	case pmi.PMIx:
		return []string{"PMI_SPAWNED", s.tripwire(), "PMI_ID", "PMI_FD", "PMI_RANK", "PMI_SIZE", "PMI_JOBID"}
	}
	job := s.config.Job
	env := []string{"PMI_SPAWNED", "PMI_SIZE=" + strconv.Itoa(job.Size), "PMI_JOBID=" + pmi2.JobID(job.Name)}
	if job.Parent != nil {
		env[0] += "=1"
	}
	if s.offered&pmi.PMIx != 0 {
		env = append(env, "MPIR_CVAR_PMI_VERSION=1") // MPICH 5 refuses to choose between the two
	}
	if IsSlurmsPMI1(pmix.Getenv(s.config.Environ, IntelLibraryVariable)) {
		env = append(env, IntelLibraryVariable)
	}
	if s.usesDescriptor() {
		return append(env, "PMI_PORT", "PMI_ID")
	}
	return append(env, "PMI_PORT=127.0.0.1:"+strconv.Itoa(port), "PMI_FD")
}

// tripwire is left out where one rank is the right answer, or srun's.
func (s *Server) tripwire() string {
	if s.config.Job.Size == 1 || s.config.AsSrun {
		return "PMI_PORT"
	}
	return pmiTripwire
}

func (s *Server) pmixVariables(port int) []string {
	// Other PMIx servers set these.
	env := []string{
		"PMIX_SERVER_URI", "PMIX_SERVER_URI2USOCK", "PMIX_SERVER_TMPDIR", "PMIX_SYSTEM_TMPDIR", "PMIX_VERSION",
		"PMIX_ID", "PMIX_PTL_MODULE", "PMIX_DSTORE_21_BASE_PATH", "PMIX_DSTORE_ESH_BASE_PATH",
	}
	job, node := s.config.Job, s.config.Node
	isOffered := s.offered&pmi.PMIx != 0
	own := pmix.Variables(job.Name, node.Name, port, isOffered && pmix.ServesVersion4(s.config.environ()))
	if !isOffered {
		for _, variable := range own {
			name, _, _ := strings.Cut(variable, "=")
			env = append(env, name)
		}
		return append(env, "PMIX_RANK")
	}
	if s.config.OneHost {
		env = append(env, oneHostVariables(s.config.ScratchDir)...)
	}
	return append(append(env, own...), pmix.NativeSecurity, "OMPI_UNIVERSE_SIZE="+strconv.Itoa(job.Universe))
}

// oneHostVariables let Open MPI run on nodes that are all one host. Version 4 would give
// their shared memory the same file names, and both versions shun loopback between nodes.
func oneHostVariables(scratchDir string) []string {
	return []string{
		"OMPI_MCA_btl_vader_backing_directory=" + scratchDir, "OMPI_MCA_osc_rdma_backing_directory=" + scratchDir,
		"OMPI_MCA_btl_tcp_if_include=lo", "OMPI_MCA_btl_tcp_if_exclude",
	}
}

// slurmVariables lead Slurm's PMI-1 library to the port, where it is refused. With nowhere to call,
// it leaves Intel MPI hanging, and its abort would cancel the step of Slurm's that has this one's number.
func (s *Server) slurmVariables(port int) []string {
	if !s.config.InSlurmJob || port == 0 {
		return nil
	}
	return []string{"SLURM_SRUN_COMM_HOST=127.0.0.1", "SLURM_SRUN_COMM_PORT=" + strconv.Itoa(port)}
}
