#!/usr/bin/env bash
# The batch script for a job of one node whose agent is up: single steps, many steps, farms and streams.
set -euo pipefail
# shellcheck source=scripts/benchmarks/measure.sh
source benchmarks/measure.sh

one='-n1 -c1 --exact'

single_steps() {
  compare 'Two bound tasks, on one node' 10 5 'glaunch -n2 -c1 --exact true' Hydra 'mpiexec.hydra -launcher fork -n 2 -bind-to core true' 'at least 4'
}

many_steps() {
  compare '2,000 backgrounded steps' 3 1 "$(backgrounded 2000 glaunch)" 'glaunch, 200 steps' "$(backgrounded 200 glaunch)" 'at most 12'
}

waiter() {
  glaunch -n1 sleep 600 &
  local holder=$!
  until glaunchctl steps | grep -q sleep; do sleep 0.1; done
  GOMAXPROCS=256 glaunch -n1 true 2>waiting &
  until [[ -s waiting ]]; do sleep 0.1; done
  row 'A waiting step, under GOMAXPROCS=256' "$(status_field $! Threads) threads, $(status_field $! RssAnon) kB private" '' '' '' '8 threads, 4 MB'
  kill $holder
  wait
}

farms() {
  local cores started
  cores=$(nproc)
  seq 2000 >2000.txt
  seq 100000 >100000.txt
  compare '--each, 2,000 items on one node' 1 1 "glaunch -Q $one --each 2000.txt true" 'GNU parallel' "parallel -j $cores -a 2000.txt true" ''
  started=$SECONDS
  /usr/bin/time -o usage -f %M glaunch -Q -n1 -c1 --exact --each 100000.txt true
  row '--each, 100,000 items' "$((SECONDS - started)) s, $(($(<usage) / 1024)) MB" '' '' '' '50 MB'
}

streams() {
  write_lines
  compare 'Two ranks, 100 MB of labelled lines each, on one node' 3 1 'glaunch -n2 -l cat lines' \
    Hydra 'mpiexec.hydra -launcher fork -l -n 2 cat lines' '' 'a plain pipe' 'cat lines lines' ''
}

glaunch true
single_steps
many_steps
waiter
farms
streams
