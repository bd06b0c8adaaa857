package node

import (
	"fmt"
	"strconv"
	"strings"

	"glaunch/pmi"
	"glaunch/pmi/internal/pmix"
)

// Offers is the answer to --mpi=list.
const Offers = `MPI plugin types are...
	none
	pmi2
	pmix
With no --mpi, tasks are offered PMI-1, PMI-2 and PMIx at once, and the program picks.
`

// pmiTripwire stands where MPICH looks for a server's address when it has no PMI_FD. MPICH then
// fails and prints this text; with no address at all, each task would silently be a job of one rank.
const pmiTripwire = "PMI_PORT=nothing, since --mpi=pmix was given; this program needs --mpi=pmi2 or no --mpi"

// offer is the protocols that a value of --mpi stands for.
func offer(name string) (pmi.Protocol, error) {
	switch {
	case name == "":
		return pmi.PMI | pmi.PMIx, nil
	case name == "none":
		return 0, nil
	case name == "pmi2":
		return pmi.PMI, nil
	case name == "pmix" || strings.HasPrefix(name, "pmix_v"):
		return pmi.PMIx, nil
	}
	return 0, fmt.Errorf("--mpi=%q is not offered; use none, pmi2 or pmix, or leave it out", name)
}

// pmiVariables returns the PMI-1 and PMI-2 settings that all tasks share.
// A bare name removes what an outer step has left in the environment.
func pmiVariables(job pmi.Job, offered pmi.Protocol) []string {
	env := []string{"PMI_ID", "PMI_SPAWNED", "PMI_PORT"}
	switch offered {
	case 0:
		return append(env, "PMI_FD", "PMI_RANK", "PMI_SIZE", "PMI_JOBID")
	case pmi.PMIx:
		return []string{"PMI_ID", "PMI_SPAWNED", pmiTripwire, "PMI_FD", "PMI_RANK", "PMI_SIZE", "PMI_JOBID"}
	case pmi.PMI | pmi.PMIx:
		env = append(env, "MPIR_CVAR_PMI_VERSION=1") // MPICH 5 refuses to choose between the two
	}
	return append(env, "PMI_FD=3", "PMI_SIZE="+strconv.Itoa(job.Size()), "PMI_JOBID="+job.Name)
}

// otherServersVariables are set by other PMIx servers and never by glaunch.
func otherServersVariables() []string {
	return []string{
		"PMIX_SERVER_URI", "PMIX_SERVER_URI2USOCK", "PMIX_SERVER_TMPDIR", "PMIX_SYSTEM_TMPDIR", "PMIX_VERSION",
		"PMIX_ID", "PMIX_PTL_MODULE", "PMIX_DSTORE_21_BASE_PATH", "PMIX_DSTORE_ESH_BASE_PATH",
	}
}

// withoutPMIx removes an outer step's server from the environment.
func withoutPMIx() []string {
	names := []string{"PMIX_RANK"}
	for _, variable := range pmix.Variables("", "", 0) {
		name, _, _ := strings.Cut(variable, "=")
		names = append(names, name)
	}
	return names
}

// playedNodeVariables let Open MPI run on nodes that are all one host. Version 4 would give
// their shared memory the same file names, and both versions shun loopback between nodes.
func playedNodeVariables(scratchDir string) []string {
	return []string{
		"OMPI_MCA_btl_vader_backing_directory=" + scratchDir, "OMPI_MCA_osc_rdma_backing_directory=" + scratchDir,
		"OMPI_MCA_btl_tcp_if_include=lo", "OMPI_MCA_btl_tcp_if_exclude",
	}
}
