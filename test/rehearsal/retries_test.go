package rehearsal

import (
	"testing"

	"glaunch/test/harness"
)

var fourNodes = []string{"GLAUNCH_CLUSTER=nodes=4,sockets=1,cores=2,threads=1"}

// where has each task note its rank and node in the file of its try.
const where = `where='echo $SLURM_PROCID:$SLURMD_NODENAME >>try-$GLAUNCH_TRY;'; seen() { sort try-$1 | xargs; }; `

func TestRetriesOfAStep(t *testing.T) {
	harness.RunCases(t, fourNodes, []harness.Case{
		{"each try has its own id, and appends", `
			echo old >out; glaunch -n1 --retries 3 -o out sh -c 'echo $GLAUNCH_TRY $SLURM_STEP_ID; [ $GLAUNCH_TRY = 2 ]' 2>err; echo $?; cat out; grep -c 'retry 1 of 3' err`,
			"0\n1 0\n2 1\n1"},
		{"the status is the last try's", `glaunch -n1 --retries 1 sh -c 'exit $((GLAUNCH_TRY + 4))' 2>err; echo $?`, "6"},
		{"a task's own 143 is retried", `glaunch -n1 --retries 1 sh -c '[ $GLAUNCH_TRY = 2 ] || kill $$' 2>err; echo $?`, "0"},
		{"the other ranks are ended first", `
			glaunch -n2 --retries 1 sh -c 'case $GLAUNCH_TRY$SLURM_PROCID in
				10) echo $$ >pid; exec sleep 600 ;; 11) until [ -s pid ]; do sleep 0.01; done; exit 3 ;; 20) kill -0 $(cat pid) || echo gone ;; esac' 2>err`, "gone"},
		{"a stall is retried", `glaunch -n1 --retries 1 --stall=0:01 sh -c '[ $GLAUNCH_TRY = 2 ] || sleep 600' 2>err; echo $?`, "0"},
		{"-t is for all tries", where + `glaunch -n1 --retries 99 -t 0:02 sh -c "$where"'[ $GLAUNCH_TRY = 1 ] || sleep 600; exit 1' 2>err; echo $? try-*`, "143 try-1 try-2"},
		{"not after a signal", where + `
			for signal in TERM USR1; do glaunch -n1 --retries 5 sh -c "$where"'echo >up; exec sleep 600' 2>err & await up; kill -$signal $!; wait $!; echo $? try-*; rm up; done`,
			"143 try-1\n138 try-1"},
		{"not after a cancel", where + `
			glaunch -n1 --retries 5 sh -c "$where"'echo >up; exec sleep 600' 2>err & await up; glaunchctl cancel 0; wait $!; echo $? try-*`, "143 try-1"},
		{"a cancel between two tries", `
			glaunch -n1 --retries 5 --node-check '[ ! -e failed ] || { echo >up; sleep 600; }' sh -c 'sleep 0.2; touch failed; exit 1' 2>err &
			await up; glaunchctl cancel 0; wait $!; echo $?`, "143"},
		{"a signal between two tries", where + `
			glaunch -n1 --retries 5 --node-check '[ ! -e try-1 ] || { echo >up; until [ -e go ]; do sleep 0.01; done; }' sh -c "$where exit 4" 2>err &
			await up; kill -USR1 $!; touch go; wait $!; echo $? try-*`, "4 try-1"},
		{"every try has all of the input", `
			seq 50000 >file; count='[ $GLAUNCH_TRY = 2 ] || { head -n 9 >/dev/null; exit 1; }; wc -l'
			glaunch -n1 --retries 1 sh -c "$count" <file 2>err; seq 50000 | glaunch -n1 --retries 1 sh -c "$count" 2>err`, "50000\n50000"},
		{"but a pipe's only up to a limit", `
			head -c 70M /dev/zero | glaunch -n1 --retries 1 sh -c 'cat >/dev/null; [ $GLAUNCH_TRY = 2 ]' 2>err; echo $?; grep -c 'use -i FILE' err`, "1\n1"},
		{"no waiting step comes between", `
			glaunch -N4 --retries 1 sh -c 'echo >up; until [ -e go ]; do sleep 0.01; done; echo try >>order; [ $GLAUNCH_TRY = 2 ]' 2>err & await up
			glaunch -Q -N1 -n1 sh -c 'echo other >>order' & until glaunchctl steps | grep -q waiting; do sleep 0.01; done
			touch go; wait; uniq -c order | xargs`, "8 try 1 other"},
	})
}

func TestSparesAndChecks(t *testing.T) {
	const failsOn = `fails() { echo "$where"'[ $SLURMD_NODENAME != '$1' ] || exit 1; [ $GLAUNCH_TRY -gt 2 ] || exec sleep 600'; }; `
	harness.RunCases(t, fourNodes, []harness.Case{
		{"an inherited size shrinks", `SLURM_NTASKS=8 glaunch --spare 1 printenv SLURMD_NODENAME | sort | uniq -c | xargs`, "2 n1 2 n2 2 n3"},
		{"also in a dry run", `glaunch --spare 1 --dry-run=table true | grep -c n4`, "0"},
		{"a typed one does not", `glaunch -N4 --spare 1 true 2>&1`, "glaunch: error: -N4 and --spare=1 need 5 nodes, but the described cluster has 4; drop -N, or ask the job for more"},
		{"the spare takes the ranks of a node that fails twice", where + failsOn + `
			glaunch -n6 -m cyclic --retries 5 --spare 1 sh -c "$(fails n2)" 2>err; echo $?; seen 2; seen 3
			glaunchctl history | grep -c 'n2: it was the first cause twice'; for _ in 1 2 3 4; do glaunch -N1 -n1 printenv SLURMD_NODENAME; done | grep -c n2`,
			"0\n0:n1 1:n2 2:n3 3:n1 4:n2 5:n3\n0:n1 1:n4 2:n3 3:n1 4:n4 5:n3\n1\n0"},
		{"a failure that follows the rank blames no node", where + `
			glaunch --retries 3 --spare 1 sh -c "$where"'[ $SLURM_PROCID != 1 ] || exit 1; exec sleep 600' 2>err; seen 4
			glaunchctl history --json | grep -c bad_nodes; grep -c 'n2 is a spare again' err`, "0:n1 1:n4 2:n3\n0\n1"},
		{"nor does one that all share", where + `glaunch --retries 2 --spare 1 sh -c "$where exit 1" 2>err; seen 3`, "0:n1 1:n2 2:n3"},
		{"a node that fails its check is not used", where + `
			glaunch --spare 1 --node-check 'echo GPU 3 is gone; [ $SLURMD_NODENAME != n1 ]' sh -c "$where" 2>err; seen 1; grep -c 'n1: GPU 3 is gone' err`, "0:n4 1:n2 2:n3\n1"},
		{"or whose check hangs", where + `
			glaunch --spare 1 --node-check '[ $SLURMD_NODENAME != n2 ] || sleep 600' --node-check-time 0:05 sh -c "$where" 2>err; seen 1`, "0:n1 1:n4 2:n3"},
		{"the step never runs smaller", `
			glaunch --node-check '[ $SLURMD_NODENAME != n2 ]' touch ran 2>err; echo $? ran*; grep -c 'no spare can replace n2' err`, "1 ran*\n1"},
		{"an overlapping step of the job's size keeps a bad node", `
			glaunch --spare 1 --node-check '[ $SLURMD_NODENAME != n2 ]' true 2>err
			SLURM_JOB_NUM_NODES=4 SLURM_NTASKS=4 glaunch --overlap printenv SLURMD_NODENAME | sort | xargs`, "n1 n2 n3 n4"},
		{"a check that fails everywhere is at fault", `glaunch --node-check ./missing touch ran 2>err; echo $? ran*; grep -c 'itself is at fault' err`, "1 ran*\n1"},
	})
}

func TestRetriesOfAnItem(t *testing.T) {
	harness.RunCases(t, fourNodes, []harness.Case{
		{"the failed attempt's output stays", `
			echo old >1.out; echo a | glaunch -n1 --each - --retries 1 -o '{#}.out' sh -c 'echo $GLAUNCH_ITEM_TRY; [ $GLAUNCH_ITEM_TRY = 2 ]' 2>err; cat 1.out`, "1\n2"},
		{"the node that failed first is left out", `
			echo a | glaunch -N3 -n3 -K --each - --retries 1 sh -c '[ $SLURMD_NODENAME != n2 ] || exit 1; [ $GLAUNCH_ITEM_TRY = 2 ] || sleep 600' 2>err; echo $?`, "0"},
	})
}

func TestPyTorchsVariables(t *testing.T) {
	harness.RunCases(t, fourNodes, []harness.Case{
		{"--torch", `RANK=9 glaunch -N2 -n3 --torch sh -c 'echo $RANK $LOCAL_RANK $WORLD_SIZE $LOCAL_WORLD_SIZE $PET_NODE_RANK $PET_NNODES $PET_MASTER_ADDR' | sort`,
			"0 0 3 2 0 3 127.0.0.1\n1 1 3 2 1 3 127.0.0.1\n2 0 3 1 2 3 127.0.0.1"},
		{"each step has a port of its own", `for _ in 1 2; do MASTER_PORT=1 glaunch -n2 --master-addr printenv MASTER_PORT; done | sort -u | wc -l`, "2"},
	})
}
