package rehearsal

// This file checks that a fault costs only what it touched.

import (
	"testing"

	"glaunch/test/harness"
)

func TestHostileSurroundings(t *testing.T) {
	harness.RunCases(t, twoNodes, []harness.Case{
		{"a finite hard ulimit -x", `(ulimit -x 10000; glaunch -n1 sh -c 'setsid sleep 600 & echo $! >pid'); lives pid || echo gone`, "gone"},
		{"processes that fork while the step ends", `
			for i in {1..40}; do glaunch -n1 sh -c '((sleep 600 "0.$0" &) &) &' $$; done; pgrep -fc "^sleep 600 0.$$"`, "0"},
		{"and are waited for", `
			for i in {1..20}; do glaunch -n1 --wait-for-children sh -c '(((sleep 0.01; echo) &) &) &'; done | wc -l`, "20"},
		{"a watchdog that had a SIGTERM", `
			glaunch -n1 sh -c 'trap "" TERM; setsid sleep 600 & echo $! >pid; wait' & await pid
			until watchdog=$(pgrep -P $! -x glaunch); do sleep 0.01; done
			kill -TERM $watchdog; kill -KILL $!; while lives pid; do sleep 0.01; done; echo gone`, "gone"},
		{"-t while the launcher is stopped", `
			glaunch -n1 -t 0:01 sh -c 'echo >up; exec sleep 600' & await up; kill -STOP $!; wait $!; echo $?`, "143"},
		{"too few descriptors start no task", `
			(ulimit -n 64; glaunch -N2 -n80 -O touch ran 2>&1 | grep -c 'ulimit -Hn'); ls`, "1"},
		{"control characters in messages", `
			name=$'x\e]0;title\a\n'
			for option in --prolog --epilog --task-prolog --task-epilog --chdir --input; do glaunch -n1 "$option=$name" true; done 2>err
			glaunch -n1 "$name" 2>>err; grep -c '^glaunch: .*x1b' err; grep -c $'[\e\a]' err`, "7\n0"},
	})
}

func TestAPtyIsRawAgainAfterAStop(t *testing.T) {
	harness.Need(t, "script")
	harness.RunCases(t, twoNodes, []harness.Case{{"fg", `
		cat >session <<-'END'
			set -m
			is_raw() { stty -a </dev/tty | grep -q -- -isig; }
			(until is_raw && [ -s pid ]; do sleep 0.01; done; kill -TSTP "$(cat pid)") &
			glaunch -n1 --pty sh -c 'echo $PPID >pid; until [ -e go ]; do sleep 0.01; done'
			stty sane
			(until is_raw; do sleep 0.01; done; echo raw again >go) &
			fg %glaunch
		END
		script -qec 'bash session' /dev/null </dev/null >/dev/null; cat go`, "raw again"}})
}

func TestTheLimitOnProcesses(t *testing.T) {
	harness.NeedRoot(t)
	harness.Need(t, "setpriv", "perl")
	// Each case has a user to itself, since the limit counts all of a user's processes.
	const asSpareUser = `
		work=$(mktemp -d /var/tmp/glaunch-nproc.XXXXXX); trap 'rm -rf "$work"' EXIT; user=$((500000 + $$)); chown $user "$work"; cd "$work"
		limited() { GLAUNCH_STATE_DIR=$work/state setpriv --reuid=$user --regid=$user --clear-groups prlimit --nproc=40 "$@"; }
	`
	harness.RunCases(t, twoNodes, []harness.Case{
		{"refuses a step before it starts", asSpareUser + `limited glaunch -N1 -n50 -O touch ran 2>&1 | grep -c 'ulimit -u'; ls`, "1\nstate"},
		{"does not crash the launcher of tasks that reach it", asSpareUser + `
			limited glaunch -n1 perl -e '$|=1; for (1..60) { $p = fork; if (defined $p && !$p) { sleep 1; exit } } print "x\n" x 100000; 1 while wait > 0' |
				{ sleep 0.3; wc -l; }; echo ${PIPESTATUS[0]}`, "100000\n0"},
	})
}
