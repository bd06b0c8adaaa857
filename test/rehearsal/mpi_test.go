package rehearsal

import (
	"testing"

	"glaunch/test/harness"
)

func TestMPIInARehearsal(t *testing.T) {
	env := append(harness.MPIPrograms(t), "GLAUNCH_CLUSTER=nodes=3,cores=2", "UCX_NET_DEVICES=lo")
	harness.ExpectMPI(t, harness.Run(t, env, `"$SCRIPTS"/three-nodes.sh`), "three-nodes")
}

func TestMPISpawns(t *testing.T) {
	env := append(harness.MPIPrograms(t), "GLAUNCH_CLUSTER=nodes=2,cores=2", "UCX_NET_DEVICES=lo")
	harness.ExpectMPI(t, harness.Run(t, env, `"$SCRIPTS"/spawn.sh "$PROGRAMS"/spawn.openmpi`), "spawn")
}
