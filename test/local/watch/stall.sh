#!/usr/bin/env bash
# shellcheck disable=SC2016
# --stall ends a silent step and no other. The cases run side by side, since each takes seconds.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"
export GLAUNCH_CLUSTER=nodes=2,cores=16
two=(glaunch --exact -N2 -n2 --stall=0:02)
talk='for _ in {1..20}; do ((SLURM_PROCID == 0)) || printf .; sleep 0.2; done'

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
for bad in soon 1,loud ,warn; do mentions "--stall=$bad" 'error' "$(glaunch --stall=$bad true 2>&1)"; done
finish
