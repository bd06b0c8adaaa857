package local

import (
	"strings"
	"testing"

	"glaunch/test/harness"
)

// mpiOnLoopback keeps the libraries off this machine's network.
func mpiOnLoopback(env ...string) []string {
	return append(env, "OMPI_MCA_btl_tcp_if_include=lo", "UCX_NET_DEVICES=lo")
}

func TestMPIOnOneNode(t *testing.T) {
	env := mpiOnLoopback(harness.MPIPrograms(t)...)
	for _, c := range []struct{ script, library, needs string }{
		{"one-node", "mpich", ""}, {"one-node", "openmpi", ""}, {"mishaps", "mpich", ""}, {"mishaps", "openmpi", ""},
		{"harmless", "mpich", "python3"}, {"harmless", "openmpi", "python3"}, {"libpmix", "", "unshare"}, {"slow-reader", "", "pgrep"},
		{"wrapped", "", ""}, {"wrong-offer", "", ""}, {"leftovers", "", "ss pgrep"}, {"ctest", "", "cmake ctest"},
	} {
		t.Run(strings.TrimSpace(c.script+" "+c.library), func(t *testing.T) {
			harness.Need(t, strings.Fields(c.needs)...)
			harness.ExpectMPI(t, harness.Run(t, env, `"$SCRIPTS"/`+c.script+".sh "+c.library), c.script)
		})
	}
}
