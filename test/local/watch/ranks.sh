#!/usr/bin/env bash
# shellcheck disable=SC2016
# glaunchctl ranks, top and stacks on a rehearsal's two nodes, where rank 5 differs from the others.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"
export GLAUNCH_CLUSTER=nodes=2,cores=4,gpus=4

check 'with no step' 'No step is running. []' "$({ glaunchctl ranks; glaunchctl ranks --json; } | xargs)"
mkfifo never
glaunch -n8 --gpus-per-task=1 bash -c 'echo $SLURM_PROCID $SLURMD_NODENAME $$ $CUDA_VISIBLE_DEVICES >>started
  if ((SLURM_PROCID == 5)); then ./threads 100; else cat never; fi; true' &
step=$!
await has_lines 8 started
glaunch -n8 true &
await sh -c 'glaunchctl steps | grep -q "^1 *waiting"'

check 'the ranks' "$(sort started)" "$(glaunchctl ranks --json 0 | jq -r '.[] | "\(.rank) \(.node) \(.pid) \(.gpus)"')"
check 'the fields' 'step rank task node pid state cpu_percent memory_kb threads cpus gpus gpu_use' "$(glaunchctl ranks --json | jq -r '.[0] | keys_unsorted[]' | xargs)"
only_rank_5_is_busy() { [[ $(glaunchctl ranks --json | jq -c 'map(select(.cpu_percent > 0 or .state != "sleeping").rank)') == '[5]' ]]; }
await only_rank_5_is_busy
table=$(glaunchctl ranks | tr -s ' ')
mentions 'the alike ranks' '0 0-4,6-7 (7) n[1-2] - sleeping 0%' "$table"
mentions 'the odd one' '<- running' "$(grep '^0 5 n2' <<<"$table")"
check 'a row each' 9 "$(glaunchctl ranks --all | wc -l)"
for part in 'n2 4 ' '1 waiting' '0 5 n2'; do mentions top "$part" "$(glaunchctl top -n 1 | tr -s ' ')"; done

stacks=$(glaunchctl stacks)
mentions 'the places' 'step 0: 8 ranks in 2 places' "$stacks"
mentions 'the suspect' 'rank 5 on n2: threads' "$(grep 'look here first' <<<"$stacks")"
check 'its function' '[5]' "$(glaunchctl stacks --json 0 | jq -c '.[] | select(any(.frames[]; .function == "compute")).ranks')"

mentions 'a waiting step' 'step 1 has not started yet' "$(glaunchctl stacks 1 2>&1)"
mentions 'an unknown step' 'step 9 is not running' "$(glaunchctl ranks 9 2>&1)"
check 'an option after the step' 8 "$(glaunchctl ranks 0 --json | jq length)"
kill $step
wait
mentions 'the timeline' '2 steps, 1 failed' "$(glaunchctl history --svg)"
finish
