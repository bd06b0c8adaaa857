package rehearsal

import (
	"testing"

	"glaunch/test/harness"
)

var twoNodes = []string{"GLAUNCH_CLUSTER=nodes=2,sockets=1,cores=4,threads=1"}

func TestNoProcessOutlivesItsStep(t *testing.T) {
	harness.RunCases(t, twoNodes, []harness.Case{
		{"a daemon with no environment", `
			glaunch -n1 sh -c 'env -i setsid sh -c "echo \$\$ >pid; exec sleep 60" & until [ -s pid ]; do sleep 0.01; done'
			lives pid || echo gone`, "gone"},
		{"after kill -9, with no later step", `
			glaunch -n1 sh -c 'setsid sleep 600 & echo $! >pid; wait' & await pid
			until [ $(pgrep -c -P $! glaunch) = 1 ]; do sleep 0.01; done
			kill -9 $!; while lives pid; do sleep 0.01; done; echo gone`, "gone"},
		{"a nested step", `
			glaunch -n1 sh -c 'glaunch --overlap -n1 sh -c "sleep 60 & echo \$! >pid; wait" & until [ -s pid ]; do sleep 0.01; done'
			lives pid || echo gone`, "gone"},
		{"a launch that fails halfway", `
			touch in0 in1; glaunch -N1 -n3 -i in%t sleep 600 2>err; echo $?; grep -c in2 err`, "1\n1"},
		{"too few descriptors", `
			(ulimit -n 40; glaunch -N1 -n60 -O sleep 600 2>err; echo $?); grep -c ulimit err; glaunch -I -n1 echo free`, "1\n1\nfree"},
		{"--wait-for-children", `glaunch -n1 --wait-for-children sh -c '(sleep 0.2; echo late) &'`, "late"},
	})
}

func TestEndingAStep(t *testing.T) {
	harness.RunCases(t, twoNodes, []harness.Case{
		{"failures are grouped", `glaunch -Q -n4 sh -c 'exit 2' 2>err; echo $?; grep -cvE '^glaunch: error: n.*: tasks? .*: Exited with exit code 2$' err`, "2\n0"},
		{"a repeated failure can be left out", `
			for reduce in 0 1; do
				SLURM_SRUN_REDUCE_TASK_EXIT_MSG=$reduce glaunch -Q -n2 sh -c 'until [ $SLURM_PROCID = 0 -o -s err ]; do sleep 0.01; done; exit 2' 2>err
				echo $? $(wc -l <err)
			done`, "2 2\n2 1"},
		{"a wrapped program keeps its grace", `
			echo 'trap "sleep 0.2; echo saved; exit" TERM; echo >up; while :; do sleep 0.05; done' >app
			glaunch -n1 sh -c 'sh app; true' & await up; kill $!; wait`, "saved"},
		{"one Ctrl-C only reports", `
			glaunch -n1 sh -c 'echo >up; until [ -e go ]; do sleep 0.01; done' 2>err & await up
			kill -INT $!; until grep -q running err; do sleep 0.01; done; touch go; wait $!; echo $?`, "0"},
		{"two Ctrl-C abort", `
			glaunch -n2 sh -c 'trap "" INT; echo >up; exec sleep 600' & await up
			while kill -INT $!; do sleep 0.05; done; wait $!; echo $(($? > 128))`, "1"},
		{"--ignore-signals", `
			glaunch -n1 --ignore-signals=TERM sh -c 'trap "echo lived; exit" USR1; echo >up; while :; do sleep 0.01; done' & await up
			kill -TERM $!; kill -USR1 $!; wait $!; echo $?`, "lived\n0"},
		{"SIGALRM cancels only a waiting step", `
			glaunch -N2 sh -c 'echo >up; until [ -e go ]; do sleep 0.01; done' & holder=$!; await up
			glaunch -n1 echo ran & until glaunchctl steps | grep -q 'echo ran'; do sleep 0.01; done
			kill -ALRM $holder $!; wait $!; echo $?; touch go; wait $holder; echo $?`, "142\n0"},
		{"SIGTERM during the prolog", `
			printf '#!/bin/sh\necho $$ >pid; exec sleep 600\n' >p; chmod +x p
			glaunch -n1 --prolog=./p echo ran & await pid; kill $!; wait $!; echo $?; lives pid || echo gone`, "143\ngone"},
		{"SIGTERM during the epilog", `
			printf '#!/bin/sh\necho $$ >pid; exec sleep 600\n' >e; chmod +x e
			glaunch -n1 --epilog=./e sh -c 'exit 3' & await pid; kill $!; wait $!; echo $?; lives pid || echo gone`, "3\ngone"},
		{"SIGTERM while a FIFO has no other end", `
			mkfifo fifo
			for stream in -i -o; do glaunch -v -n1 $stream fifo cat 2>err$stream & await err$stream; kill $!; wait $!; echo $?; done`, "143\n143"},
		{"a closed pipe", `glaunch -n2 yes | head -n1; echo ${PIPESTATUS[0]}`, "y\n141"},
		{"a stuck reader", `
			mkfifo stuck; exec 7<>stuck; glaunch -n1 sh -c 'head -c 100000 /dev/zero; echo >up; yes' >stuck & await up
			kill -QUIT $!; wait $!; echo $?; glaunch -I -N2 -n2 true && echo free`, "137\nfree"},
	})
}

func TestStreamsAndHooks(t *testing.T) {
	harness.RunCases(t, twoNodes, []harness.Case{
		{"long lines stay whole", `
			glaunch -n4 -l sh -c 'head -c 300000 /dev/zero | tr "\0" $SLURM_PROCID; echo' | tr -s 0-3 | sort | xargs`, "0: 0 1: 1 2: 2 3: 3"},
		{"two nodes' output and errors share a pipe", `
			glaunch -N2 -n2 sh -c 'yes $(printf %09999d $SLURM_PROCID) | head -n 500 >&$((SLURM_PROCID + 1))' 2>&1 | sort -u | wc -l`, "2"},
		{"concurrent steps share a pipe", `
			for i in 1 2 3 4; do glaunch -n1 -c1 sh -c "yes $(printf %099d $i) | head -n 30000" & done | sort -u | wc -l`, "4"},
		{"input that no task reads is left alone", `
			truncate -s 1T input; exec 7<input
			glaunch -n2 sh -c '[ $SLURM_PROCID = 0 ] || { exec <&-; sleep 1; }' <&7
			awk '$1 == "pos:" {print $2 < 2^28}' /proc/$$/fdinfo/7`, "1"},
		{"messages come before the tasks' output", `
			for i in {1..50}; do glaunch -v -n1 echo task 2>&1 | tail -n1; done | uniq`, "task"},
		{"one rank's output", `glaunch -n3 -o 1 printenv SLURM_PROCID`, "1"},
		{"a failed write on a node", `ln -s /dev/full o.1; glaunch -n2 -o o.%t echo x 2>err; echo $?; grep -c 'o.1' err`, "1\n1"},
		{"-u keeps bytes", `glaunch -n1 -u sh -c '[ -t 1 ] && printf "a\n\tb\n"' | od -An -c | tr -d ' '`, `a\n\tb\n`},
		{"--pty", `script -qec "stty rows 31 cols 97; glaunch -n2 --pty sh -c 'stty size; exit 0'" /dev/null </dev/null | grep -c '31 97'`, "1"},
		{"a missing folder", `glaunch -n1 -D /no/such pwd 2>err; grep -c /no/such err`, "/tmp\n1"},
		{"task prolog and epilog", `
			printf '#!/bin/sh\necho "export SEEN=$SLURM_TASK_PID"\n' >p; printf '#!/bin/sh\necho $SLURM_SCRIPT_CONTEXT >>log\n' >e; chmod +x p e
			glaunch -n2 --task-prolog=./p --task-epilog=./e sh -c 'echo $((SEEN == $$))'; cat log`, "1\n1\nepilog_task\nepilog_task"},
		{"a failing task prolog", `printf '#!/bin/sh\nexit 9\n' >p; chmod +x p; glaunch -n1 --task-prolog=./p echo ran; echo $?`, "9"},
		{"a farm's items share a file", `echo old >log; seq 20 | glaunch -Q -n1 -c1 --each - -o log echo; sort -n log | cmp - <(seq 20) && echo whole`, "whole"},
		{"a farm's items would overwrite a rank's file", `seq 2 | glaunch -n1 --each - -o log.%t echo; echo $?; ls`, "1"},
		{"a dry run checks a farm's list", `
			echo a >good; printf 'a\0b\n' >bad; mkfifo fifo
			for list in good fifo - missing bad .; do glaunch -n1 --dry-run --each $list true >/dev/null; echo $?; done | xargs`, "0 0 0 1 1 1"},
		{"SLURM_TEST_EXEC", `
			export SLURM_TEST_EXEC=1; mkdir d; ln -s /bin/echo d/app
			glaunch -n2 -o out app 2>err; echo $?; grep -c SLURM_TEST_EXEC err; ls out
			glaunch -n1 -D d app found; glaunch -n1 echo too`, "1\n1\nfound\ntoo"},
		{"a failing prolog", `glaunch -n1 --prolog=false echo ran; echo $?`, "1"},
	})
}

func TestARehearsedNodeSweepsOnlyItsOwnProcesses(t *testing.T) {
	harness.RunCases(t, twoNodes, []harness.Case{{"one node ends first", `
		glaunch -N2 -n2 sh -c 'if [ $SLURM_PROCID = 0 ]; then sleep 600 & echo $! >pid; exit; fi
			until [ -s pid ]; do sleep 0.01; done; while [ -e /proc/$(cat pid) ]; do sleep 0.01; done; echo spared'`, "spared"}})
}
