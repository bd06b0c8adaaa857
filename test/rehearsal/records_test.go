package rehearsal

// This file checks what the history says of a step, and what it costs the state folder.

import (
	"testing"

	"glaunch/test/harness"
)

func TestRecords(t *testing.T) {
	harness.Need(t, "jq")
	harness.RunCases(t, []string{"GLAUNCH_CLUSTER=cores=4", "SLURM_JOB_ID=7"}, []harness.Case{
		{Name: "the user's file has a step from its start", Want: "true\n2\n3", Script: `
			GLAUNCH_HISTORY=own.%j glaunch -Q -n1 sh -c 'jq .running own.7; exit 3' 2>/dev/null
			wc -l <own.7; glaunchctl history --json --file <(cat own.7) | jq '.[].status'`},
		{Name: "peak memory has nothing of the launcher's", Want: "true", Script: `
			glaunch -n1 true; glaunch -n1 sleep 0.2
			glaunchctl history --json | jq 'all(.peak_memory_kb < 5000)'`},
		{Name: "peak memory counts all of a rank's processes", Want: "true", Script: `
			glaunch -n1 sh -c 'for i in 1 2 3; do
				(head -c 30M /dev/zero; touch $i; until [ -e 1 -a -e 2 -a -e 3 ]; do sleep 0.1; done; sleep 4) | tail >/dev/null &
			done; wait'
			glaunchctl history --json | jq '.[0].peak_memory_kb > 80000'`},
	})
}

func TestTheHistoryLeavesMostOfASmallDiskToTheLedger(t *testing.T) {
	harness.NeedRoot(t)
	got := harness.Run(t, []string{"GLAUNCH_CLUSTER=cores=4"}, `mkdir small; seq 600 >list; unshare -m bash -c '
		mount -t tmpfs -o size=128k,mode=700 none small; export GLAUNCH_STATE_DIR=$PWD/small
		glaunch -Q -n1 -c1 --each list true 2>/dev/null
		(($(cat small/*/history* | wc -c) < 64000)) && glaunch -n1 echo ran'`)
	if got.Stdout != "ran\n" {
		t.Errorf("got %+v", got)
	}
}
