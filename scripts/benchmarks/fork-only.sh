#!/usr/bin/env bash
# The batch script for a job of four nodes, against tools that only fork: they book nothing, and reach no other node.
set -euo pipefail
# shellcheck source=scripts/benchmarks/measure.sh
source benchmarks/measure.sh

one='-N1 -n1 -c1 --exact'
here="-w $SLURMD_NODENAME"
xargs="xargs -P $(nproc) -n1 -a 2000.txt"

glaunch true
compare "One bound task, on the script's node" 20 30 "glaunch $one $here true" taskset 'taskset -c 0 true' 'at most 2.5'
compare 'One bound task, on another node' 10 30 "glaunch $one -x $SLURMD_NODENAME true" taskset 'taskset -c 0 true' ''
seq 2000 >2000.txt
compare '--each, 2,000 items' 5 1 "glaunch -Q $one --each 2000.txt true" 'xargs -P' "$xargs true" 'at most 1.2' \
  'xargs -P and taskset' "$xargs taskset -c 0-$(($(nproc) - 1)) true" ''
compare '--each, 2,000 items, with -w' 5 1 "glaunch -Q $one $here --each 2000.txt true" 'xargs -P' "$xargs true" 'at most 1.2'
