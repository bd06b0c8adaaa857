package rehearsal

// This file checks that a broken state folder gives a clear error, and never an unlocked run.

import (
	"os/exec"
	"testing"

	"glaunch/test/harness"
)

// ledgerPrelude has `refused TEXT COMMAND…`, which expects one line with the text, status 1 and no task.
const ledgerPrelude = `
refused() {
	local text=$1; shift
	"$@" touch ran 2>said
	[ $? = 1 ] && [ ! -e ran ] && [ "$(wc -l <said)" = 1 ] && grep -q "$text" said && echo refused || cat said
}
await() { until glaunchctl steps | grep -q "$1"; do sleep 0.02; done; }
`

func ledgerExpect(t *testing.T, script, want string) {
	t.Helper()
	expectOutput(t, "cores=1", ledgerPrelude+script, want)
}

func TestLedgerRefusesALinkedFolder(t *testing.T) {
	ledgerExpect(t, `
		mkdir real; ln -s real link
		GLAUNCH_STATE_DIR=link refused 'symbolic link.*GLAUNCH_STATE_DIR' glaunch
		ls -A real`, "refused\n")
}

func TestLedgerRefusesAnotherUsersFolder(t *testing.T) {
	harness.NeedRoot(t)
	ledgerExpect(t, `
		mkdir theirs; chown 65534 theirs
		GLAUNCH_STATE_DIR=theirs refused 'another user.*GLAUNCH_STATE_DIR' glaunch
		ls -A theirs`, "refused\n")
}

func TestLedgerRefusesAnotherVersionOnlyWhileItRuns(t *testing.T) {
	ledgerExpect(t, `
		glaunch sleep 60 & await '1 running'
		printf '\177' | dd of="$(echo "$GLAUNCH_STATE_DIR"/*/ledger)" bs=1 seek=8 conv=notrunc status=none
		refused 'another version' glaunch
		kill $!; wait
		glaunch echo ran`, "refused\nran\n")
}

func TestLedgerOnAFullDisk(t *testing.T) {
	harness.Need(t, "unshare", "mount")
	if err := exec.Command("unshare", "-rm", "mount", "-t", "tmpfs", "none", t.TempDir()).Run(); err != nil {
		t.Skip("needs a mount namespace:", err)
	}
	ledgerExpect(t, `
		export -f refused await
		unshare -rm bash -c '
			mkdir small; mount -t tmpfs -o size=1m,mode=700 none small; export GLAUNCH_STATE_DIR=$PWD/small
			fill() { cat /dev/zero >small/filler 2>/dev/null; }
			fill; refused "no space left.*GLAUNCH_STATE_DIR" glaunch; rm small/filler

			mkfifo go; glaunch sh -c "cat go; exit 5" 2>held & await "1 running"
			fill; refused "no space left.*GLAUNCH_STATE_DIR" glaunch env "TO_GROW_THE_LEDGER=$(printf %4000s)"
			: >go; wait $!; echo "status $?"; grep -c "history.*no space left" held
			rm small/filler; glaunch --immediate echo ran'`, "refused\nrefused\nstatus 5\n1\nran\n")
}

// ledgerNeedStrace skips where a process may not trace its child.
func ledgerNeedStrace(t *testing.T) {
	harness.Need(t, "strace")
	if err := exec.Command("strace", "-o", "/dev/null", "true").Run(); err != nil {
		t.Skip("needs ptrace:", err)
	}
}

func TestLedgerWithoutLocks(t *testing.T) {
	ledgerNeedStrace(t)
	ledgerExpect(t, `
		glaunch true
		refused 'refuses to lock.*GLAUNCH_STATE_DIR' strace -fo trace -P "$GLAUNCH_STATE_DIR"/*/ledger -e inject=fcntl:error=ENOLCK glaunch`,
		"refused\n")
}

// The holder is killed with its watchdog: once before it listens for signals, and once after.
func TestLedgerSeesTheDeathOfAHolderInAnotherPidNamespace(t *testing.T) {
	harness.Need(t, "unshare", "pgrep")
	harness.NeedRoot(t)
	harness.Slow(t)
	ledgerExpect(t, `
		for hold in --prolog=./hang -Q; do
			printf '#!/bin/sh\ntouch up; exec sleep 60\n' >hang; chmod +x hang; rm -f up said
			unshare --pid --fork --mount-proc glaunch $hold ./hang & container=$!
			until [ -e up ]; do sleep 0.02; done
			glaunch echo ran 2>said & until [ -s said ]; do sleep 0.05; done # its last alarm
			kill -9 $(pgrep -P $container); wait
		done 2>/dev/null`, "ran\nran\n")
}

func TestLedgerOutlivesItsFolder(t *testing.T) {
	ledgerExpect(t, `
		mkfifo go
		glaunch -J outer sh -c 'cat go; glaunch --overlap echo nested; glaunch true 2>&1 | grep -o "inside step 0"; touch up; exec sleep 60' 2>/dev/null & holder=$!
		await '1 running'
		glaunch -Q echo first & await '1 waiting'
		glaunch -Q echo cancelled 2>/dev/null & await '2 waiting'
		until [ -p "$GLAUNCH_STATE_DIR"/*/signal-0 ]; do sleep 0.02; done
		rm -r "$GLAUNCH_STATE_DIR"
		refused 'held by step 0' glaunch --immediate
		glaunch -Q echo second & await '3 waiting'
		rm -r "$GLAUNCH_STATE_DIR"
		: >go; until [ -e up ]; do sleep 0.02; done
		rm -r "$GLAUNCH_STATE_DIR"
		glaunchctl cancel 2 0; wait; glaunchctl history --json | grep -c '"status"'`,
		"refused\nnested\ninside step 0\nfirst\nsecond\n3\n")
}

func TestLedgerKillsTheTasksOfAStoppedLauncher(t *testing.T) {
	harness.Need(t, "flock", "setsid")
	ledgerExpect(t, `
		glaunch sh -c 'exec 9>held; flock 9; setsid sleep 60 & touch up; wait' 2>/dev/null & launcher=$!
		until [ -e up ]; do sleep 0.02; done
		until kill -STOP $launcher; timeout 2 glaunchctl steps >/dev/null; do kill -CONT $launcher; done # not within an update
		glaunchctl cancel --signal KILL 0; flock --nonblock held echo gone
		kill -CONT $launcher; wait $launcher; echo $?`, "gone\n137\n")
}

// The launcher is killed at each of its calls on the ledger in turn.
func TestLedgerSurvivesADeathAtEveryCall(t *testing.T) {
	ledgerNeedStrace(t)
	ledgerExpect(t, `
		glaunch true
		for call in fcntl:{1..6} pread64:{1,2} pwrite64:{1,2}; do
			strace -fo trace -P "$GLAUNCH_STATE_DIR"/*/ledger -e inject=${call%:*}:signal=KILL:when=${call#*:} glaunch true || killed=yes
			glaunch --immediate true || echo "stuck after $call"
		done 2>/dev/null
		echo $killed; glaunchctl steps --json`, "yes\n[]\n")
}

func TestLedgerIsSharedOutsideJobsWhateverTheAffinity(t *testing.T) {
	harness.Need(t, "taskset")
	ledgerExpect(t, `
		unset GLAUNCH_CLUSTER
		TMPDIR=$PWD glaunch -n1 -c1 sh -c 'echo $GLAUNCH_CPUS >cpus; exec sleep 60' &
		until [ -s cpus ]; do sleep 0.02; done
		refused 'held by step 0' taskset -c "$(<cpus)" glaunch --immediate -n1 -c1
		kill $!; wait`, "refused\n")
}

func TestLedgerWaitersAreSmallAndAsleep(t *testing.T) {
	harness.Slow(t)
	ledgerExpect(t, `
		mkfifo go; glaunch cat go & await '1 running'
		for i in 1 2 3 4; do GOMAXPROCS=256 glaunch true 2>said.$i & waiters+=($!); await " $i waiting"; done
		until [ -s said.4 ]; do sleep 0.05; done
		wakes() { for pid in "${waiters[@]}"; do cat /proc/$pid/task/*/status; done | awk '/^voluntary_ctxt/ { sum += $2 } END { print sum }'; }
		until before=$(wakes); sleep 1.2; [ "$(wakes)" = "$before" ]; do :; done
		for pid in "${waiters[@]}"; do
			awk '/^Threads/ && $2 > 8 || /^RssAnon/ && $2 > 4096' /proc/$pid/status
		done
		: >go; wait; cat said.4`, "glaunch: step 4 is waiting: it needs 1 CPU on n1, held by step 0, and is behind 3 waiting steps\n")
}
