#!/usr/bin/env bash
# shellcheck disable=SC2016
# A farm's items are steps that can be looked into, though the ledger lists only the farm's leases.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"
export GLAUNCH_CLUSTER=nodes=2,cores=4

# Quick items come first, so that the farm takes leases.
{ yes 0 | head -200; seq 8; } >list
glaunch -n1 -c1 --each list bash -c '(($1)) || exit 0; echo $SLURM_STEP_ID $SLURMD_NODENAME $$ >>started
  if (($1 == 6)); then echo $SLURM_STEP_ID >odd; exec ./threads 100; fi; exec sleep 100' - {} 2>/dev/null &
await has_lines 8 started
await has_lines 1 odd
check 'the items' "$(sort -n started)" "$(glaunchctl ranks --json | jq -r '.[] | "\(.step) \(.node) \(.pid)"' | sort -n)"
folds() { [[ $(glaunchctl ranks | tr -s ' ') == *' 0 (7) n[1-2] - sleeping '*$'\n'"$(<odd) 0 "*'<- running'* ]]; }
await folds
check 'one item' "$(<odd)" "$(glaunchctl ranks --json "$(<odd)" | jq '.[].step')"
mentions 'its stack' compute "$(glaunchctl stacks "$(<odd)")"
mentions 'no step named' '8 steps are running' "$(glaunchctl stacks 2>&1)"
read -r first second _ <<<"$(glaunchctl ranks --json | jq '.[].step' | xargs)"
glaunchctl cancel "$first"
glaunchctl cancel "$second" -s KILL
statuses() { glaunchctl history --json | jq -r 'map(select(.status != 0)) | sort_by(.step)[] | .step, .status, .ending' | xargs; }
both_ended() { [[ $(statuses) == "$first 143 cancelled $second 137 cancelled" ]]; }
await both_ended
check 'the items beside those that were cancelled' 6 "$(glaunchctl ranks --json | jq length)"
mentions 'an item that has ended' 'already ended' "$(glaunchctl cancel "$first" 2>&1)"
kill $!
wait

mentions 'a report for each item' 2 "$(seq 2 | glaunch -n1 -c1 --report --each - true {} 2>&1 | grep -c 'report on step')"
finish
