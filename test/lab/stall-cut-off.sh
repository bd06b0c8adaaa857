#!/usr/bin/env bash
# --stall fires though the step's only node is frozen, and so cannot tell of the silence.
#SBATCH -N2 --ntasks-per-node=2 --no-kill
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

agent=$(agent_on n2)
glaunch -N1 -n2 -w n2 --stall=0:03 sh -c 'echo >>started; while echo; do sleep 0.1; done' >/dev/null 2>err &
running=$!
await has_lines 2 started
kill -STOP "$agent"
await grep -q 'is being ended' err
await grep -q 'no answer' err
kill -CONT "$agent"
wait $running
check 'the status' 124 $?
mentions 'the node' 'ranks on n2: stalled, and the node does not answer' "$(<err)"
finish
