#!/bin/bash
# The drawing shows what a running step holds, and the plan goes around it.
export GLAUNCH_CLUSTER=cores=4,gpus=2
mkfifo started finish
glaunch -n1 -c2 --gpus=1 sh -c 'echo >started; cat finish' &
read -r <started
glaunch --dry-run -n1 -c1 --gpus=1 true | grep '^|'
: >finish
wait
