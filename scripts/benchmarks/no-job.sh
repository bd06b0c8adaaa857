#!/usr/bin/env bash
# What a launcher costs outside a job, where it forks the tasks itself.
set -euo pipefail
# shellcheck source=scripts/benchmarks/measure.sh
source benchmarks/measure.sh

one='-n1 -c1 --exact'
export GLAUNCH_STATE_DIR=/run/no-job # the lab's own, and in memory as a node's /tmp is there

single_step() {
  compare 'One bound task, outside a job' 20 30 "glaunch $one true" taskset 'taskset -c 0 true' 'at most 2.5' \
    'glaunch --mpi=none' "glaunch $one --mpi=none true" 'at most 1.1'
}

# The GPU is the stand-in library's.
gpu_step() (
  export LD_LIBRARY_PATH=$PWD STANDIN_GPUS=0:0-1 GLAUNCH_STATE_DIR=/run/gpu CUDA_VISIBLE_DEVICES=0
  compare 'One task with a GPU' 20 30 "glaunch $one -G1 true" 'glaunch with no GPU' "glaunch $one true" 'at most 1.1'
)

wide_step() {
  compare '2,000 tasks in one step' 5 1 'glaunch -n2000 -O true' 'glaunch, 200 tasks' 'glaunch -n200 -O true' 'at most 12'
  glaunch -n2000 -O sleep 600 2>/dev/null &
  until (($(pgrep -c -P $! sleep) == 2000)); do sleep 0.5; done
  row '2,000 running tasks' "$(status_field $! Threads) threads, $(($(status_field $! VmHWM) / 1024)) MB" '' '' '' '16 threads, 64 MB'
  kill $!
  wait
}

single_step
gpu_step
wide_step
