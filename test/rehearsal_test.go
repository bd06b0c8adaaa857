package test

import "testing"

func TestARehearsedNodeSweepsOnlyItsOwnProcesses(t *testing.T) {
	runTaskCases(t, twoNodes, []taskCase{{"one node ends first", `
		glaunch -N2 -n2 sh -c 'if [ $SLURM_PROCID = 0 ]; then sleep 600 & echo $! >pid; exit; fi
			until [ -s pid ]; do sleep 0.01; done; while [ -e /proc/$(cat pid) ]; do sleep 0.01; done; echo spared'`, "spared"}})
}
