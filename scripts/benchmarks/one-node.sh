#!/usr/bin/env bash
# The batch script for what one node does: single steps, many steps, farms and streams.
set -euo pipefail
# shellcheck source=scripts/benchmarks/measure.sh
source benchmarks/measure.sh

one='-n1 -c1 --exact'
backgrounded() { echo "bash -c 'for i in {1..$1}; do $2 $one true & done; wait'"; }
status_field() { awk -v name="$2:" '$1 == name {print $2}' "/proc/$1/status"; }

single_steps() {
  compare 'One bound task' 20 30 "glaunch $one true" taskset "taskset -c 0 true" 'glaunch --mpi=none' "glaunch $one --mpi=none true"
  compare 'Two bound tasks' 10 5 'glaunch -n2 -c1 --exact true' srun 'srun -n2 -c1 --exact true' \
    Hydra 'mpiexec.hydra -launcher fork -n 2 -bind-to core true'
}

# A job of its own outside Slurm, whose GPU is the stand-in library's.
gpu_step() (
  unset "${!SLURM@}"
  export LD_LIBRARY_PATH=$PWD STANDIN_GPUS=0:0-1 GLAUNCH_STATE_DIR=/tmp/gpu-bench CUDA_VISIBLE_DEVICES=0
  compare 'One task with a GPU' 20 30 "glaunch $one -G1 true" 'glaunch with no GPU' "glaunch $one true"
)

many_steps() {
  compare '200 backgrounded steps' 3 1 "$(backgrounded 200 glaunch)" srun "$(backgrounded 200 srun)"
  compare '2,000 backgrounded steps' 3 1 "$(backgrounded 2000 glaunch)" 'glaunch, 200 steps' "$(backgrounded 200 glaunch)"
}

waiter() {
  glaunch -n1 sleep 600 &
  local holder=$!
  until glaunchctl steps | grep -q sleep; do sleep 0.1; done
  GOMAXPROCS=256 glaunch -n1 true 2>waiting &
  until [[ -s waiting ]]; do sleep 0.1; done
  row 'A waiting step, under GOMAXPROCS=256' "$(status_field $! Threads) threads, $(status_field $! RssAnon) kB private"
  kill $holder
  wait
}

farms() {
  local cores started
  cores=$(nproc)
  seq 2000 >2000.txt
  seq 100000 >100000.txt
  compare '--each, 2,000 items' 5 1 "glaunch -Q $one --each 2000.txt true" 'xargs -P' "xargs -P $cores -n1 -a 2000.txt true" \
    'xargs -P and taskset' "xargs -P $cores -n1 -a 2000.txt taskset -c 0-$((cores - 1)) true"
  compare '--each, 2,000 items' 1 1 "glaunch -Q $one --each 2000.txt true" 'GNU parallel' "parallel -j $cores -a 2000.txt true"
  started=$SECONDS
  /usr/bin/time -o usage -f %M glaunch -Q -n1 -c1 --exact --each 100000.txt true
  row '--each, 100,000 items' "$((SECONDS - started)) s, $(($(<usage) / 1024)) MB"
}

streams() {
  head -c 100000000 <(yes "$(printf '%099d' 0)") >/tmp/lines
  compare 'Two ranks, 100 MB of labelled lines each' 3 1 'glaunch -n2 -l cat /tmp/lines' srun 'srun -n2 -l cat /tmp/lines' \
    Hydra 'mpiexec.hydra -launcher fork -l -n 2 cat /tmp/lines' 'a plain pipe' 'cat /tmp/lines /tmp/lines'
}

wide_step() {
  compare '2,000 tasks in one step' 5 1 'glaunch -n2000 -O true' 'glaunch, 200 tasks' 'glaunch -n200 -O true'
  glaunch -n2000 -O sleep 600 2>/dev/null &
  until (($(pgrep -c -P $! sleep) == 2000)); do sleep 0.5; done
  row '2,000 running tasks' "$(status_field $! Threads) threads, $(($(status_field $! VmHWM) / 1024)) MB"
  kill $!
  wait
}

single_steps
gpu_step
many_steps
waiter
farms
streams
wide_step
