package local

import (
	"strings"
	"testing"

	"glaunch/test/harness"
)

// withMockSlurm installs glaunch, and puts scripts that tell how they were called behind the stand-ins on PATH.
const withMockSlurm = `"$ROOT/scripts/install" "$BIN" '' prefix; mkdir slurm
	for name in squeue scancel sacct sstat; do
		printf '%s\n' '#!/bin/bash' '[[ $* != *--Format* ]] || exit 0' "[[ \$* != *--delimiter* ]] || { echo accounting storage is disabled >&2; exit 1; }" \
			'printf "%s|" "${0##*/}" "$@" "$(cat)"; echo complaint >&2; exit 42' >slurm/$name
	done; chmod +x slurm/*
	PATH=$PWD/prefix/libexec/glaunch/srun:$PWD/slurm:$PATH
	`

func mockSlurmEnv(t *testing.T) []string {
	return []string{"ROOT=" + harness.Project(), "BIN=" + harness.Bin(t)}
}

func TestOtherCallsGoToTheRealCommandUntouched(t *testing.T) {
	calls := []string{
		"squeue", "squeue -s", "squeue -s --json", "squeue -s -o %y", "scancel 7", "scancel 7.1 7.batch", "scancel -i 7.0", "scancel -s NONE 7.0",
		"sacct -j 7", "sacct -X", "sacct -o bogus", "sacct -S whenever", "sstat -j 7.0", "sstat --help",
	}
	script, want := withMockSlurm, ""
	for _, call := range calls {
		script += "echo input | " + call + " 2>&1; echo $?\n"
		want += strings.ReplaceAll(call, " ", "|") + "|input|complaint\n42\n"
	}
	if got := harness.Run(t, mockSlurmEnv(t), script); got.Stdout != want {
		t.Errorf("got\n%s%s\nwant\n%s", got.Stdout, got.Stderr, want)
	}
}

func TestSacctReadsTheLatestRunOfAForgottenJobFromItsHistory(t *testing.T) {
	got := harness.Run(t, mockSlurmEnv(t), withMockSlurm+`export GLAUNCH_HISTORY=$PWD/kept
		record() { printf '{"v":1,"job":"job %s","step":%s,"command":["/bin/%s"],"nodes":"n[1-2]","started":"2026-01-01T00:00:00Z","run_seconds":65,"status":%s}\r\n' "$@"; }
		{ record 7 0 old 1; record 7 1 old 1; record 8 0 other 0; record 7 0 new 4; } >kept
		sacct -j 7 -P -o jobid,jobname,nnodes,elapsed,state,exitcode`)
	if want := "JobID|JobName|NNodes|Elapsed|State|ExitCode\n7.0|new|2|00:01:05|FAILED|4:0\n"; got.Stdout != want || got.Stderr != "" {
		t.Errorf("got %+v, want %q", got, want)
	}
}
