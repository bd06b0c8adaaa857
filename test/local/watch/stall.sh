#!/usr/bin/env bash
# shellcheck disable=SC2016
# --stall ends a silent step and no other. The cases run side by side, since each takes seconds.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"
export GLAUNCH_CLUSTER=nodes=2,cores=16
two=(glaunch --exact -N2 -n2 --stall=0:02)
talk='for _ in {1..20}; do ((SLURM_PROCID == 0)) || printf .; sleep 0.2; done'

cc -x c -o printer - <<'C'
#include <stdio.h>
#include <unistd.h>
int main(void) { for (int step = 0; step < 20; step++) printf("step %d\n", step), usleep(200000); }
C

ends_with() {
  local what=$1 status=$2 got=0
  shift 2
  "$@" >/dev/null 2>"$what.err" || got=$?
  check "$what ($(<"$what.err"))" "$status" $got
}
ends_with spinning 124 "${two[@]}" bash -c 'echo hello; ((SLURM_PROCID == 1)) && exec nice ./threads 100; sleep 100' &
ends_with 'one rank is stopped' 124 "${two[@]}" bash -c '((SLURM_PROCID == 1)) && kill -STOP $$; sleep 100' &
ends_with 'SIGTERM is taken' 124 "${two[@]}" bash -c 'trap "exit 0" TERM; sleep 100 & wait' &
ends_with 'half lines from one node' 0 "${two[@]}" bash -c "$talk" &
ends_with 'to a file' 0 "${two[@]}" -o 'out.%t' bash -c "$talk" &
ends_with discarded 0 "${two[@]}" -o none bash -c "$talk" &
ends_with 'its own file' 0 "${two[@]}" bash -c "exec >own.\$SLURM_PROCID; $talk" &
ends_with "the C library's buffer" 0 "${two[@]}" ./printer &
ends_with 'a match in that buffer' 0 "${two[@]}" '--stall=0:02,match=^step [0-9]{1,2}$' ./printer &
ends_with "Python's buffer" 0 "${two[@]}" --stall=0:02,first=1 python3 -c 'import time; [print(step) or time.sleep(0.2) for step in range(20)]' &
ends_with heartbeat 124 "${two[@]}" --stall=0:02,match=^step bash -c 'echo step 1; while :; do echo no step | tee beat; sleep 0.2; done' &
ends_with 'a slow start' 0 "${two[@]}" --stall=0:02,match=step,first=1 bash -c 'echo loading; sleep 4; echo step' &
ends_with 'a hang after the start' 124 "${two[@]}" --stall=0:01,first=10 bash -c 'echo step; sleep 100' &
ends_with 'turned off' 0 env GLAUNCH_STALL=0:01 "${two[@]}" --stall=0 sleep 3 &
ends_with warned 0 env GLAUNCH_STALL=0:01,warn glaunch --exact -n1 bash -c 'until grep -q place warned.err; do sleep 0.1; done; sleep 2' &
ends_with 'slow reader' 0 bash -o pipefail -c '"$@" | { sleep 5; cat; }' - "${two[@]}" head -c 20M /dev/zero &
printf '%s\n' 0 100 >list
ends_with farm 124 glaunch --exact -n1 --stall=0:01 --each list --joblog log sleep {} &
ends_with suspended 0 "${two[@]}" bash -c 'echo $$ >>stopped; kill -STOP $$' &
await has_lines 2 stopped
sleep 4
xargs kill -CONT <stopped
wait

mentions 'the cause' 'has written nothing for 0:02 (--stall)' "$(<spinning.err)"
mentions 'the ranks' 'THREADS' "$(<spinning.err)"
mentions 'the stacks' 'compute' "$(<spinning.err)"
check 'one warning for one silence' 1 "$(grep -c 'has written nothing' warned.err)"
check 'the history' '124 stalled' "$(glaunchctl history --json | jq -r '.[] | select(.command == ["sleep", "100"]) | .status, .ending' | xargs)"
for bad in soon 1,loud ,warn '1,match=['; do mentions "--stall=$bad" 'error' "$(glaunch --stall="$bad" true 2>&1)"; done
finish
