#!/usr/bin/env bash
# The batch script for what it costs to watch 128 ranks: the CPU time of glaunchctl top and of the agent that it asks.
set -euo pipefail
# shellcheck source=scripts/benchmarks/measure.sh
source benchmarks/measure.sh

# shellcheck disable=SC2016
glaunch -Q -O -n128 sh -c 'echo $PPID >>agent; exec sleep 600' 2>/dev/null &
until [[ -e agent && $(wc -l <agent) == 128 ]]; do sleep 0.1; done
agents_time() { cat "/proc/$(head -1 agent)"/task/*/schedstat | awk '{sum += $1} END {print sum / 1e9}'; }
before=$(agents_time)
TIMEFORMAT='%R %U %S'
spent=$({ time glaunchctl top -n 15 >/dev/null; } 2>&1)
row 'glaunchctl top on 128 ranks' "$(echo "$spent $before $(agents_time)" | awk '{printf("%.2f%% of one core", 100 * ($2 + $3 + $5 - $4) / $1)}')"
kill $!
wait $! || true
rm agent
