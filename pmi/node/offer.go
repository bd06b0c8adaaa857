package node

import (
	"fmt"
	"strings"

	"glaunch/pmi"
)

// Offers is the answer to --mpi=list.
const Offers = `MPI plugin types are...
	none
	pmi2
	pmix
With no --mpi, tasks are offered PMI-1, PMI-2 and PMIx at once, and the program picks.
`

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
