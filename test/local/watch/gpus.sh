#!/usr/bin/env bash
# shellcheck disable=SC2016
# Of the stand-in's two GPUs only the first is busy.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"
export STANDIN_GPUS='0:0-1:busy 1:0-1' GLAUNCH_CLUSTER=cores=2,gpus=2

glaunch --report -n2 --gpus-per-task=1 bash -c 'echo >>started; until [[ -e enough ]]; do sleep 0.1; done' 2>report &
await has_lines 2 started
check 'their use' '0 87 12582912 1 0 0' "$(glaunchctl ranks --json | jq -r '.[].gpu_use[][]' | xargs)"
mentions 'the table' '0 (87%, 12.0G)' "$(glaunchctl ranks)"
await has_lines 6 helper-runs
touch enough
wait
mentions 'the finding' "1 of the step's 2 never showed any work (GPU 1 on n1)" "$(<report)"
finish
