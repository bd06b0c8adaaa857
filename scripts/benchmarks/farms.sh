#!/usr/bin/env bash
# How a farm's cost grows with its width and with the job, on described clusters.
set -euo pipefail
# shellcheck source=scripts/benchmarks/measure.sh
source benchmarks/measure.sh
export GLAUNCH_STATE_DIR=$PWD/farm-state

cpu_ticks() { awk '{print $14 + $15}' "/proc/$1/stat"; }

# cost WIDTH prints the launcher's CPU seconds for each of 1,500 short items, while long ones fill all its places but two.
cost() {
  local width=$1 items=1500 farm before
  mkfifo "list-$width"
  GLAUNCH_CLUSTER=nodes=$((width / 64)),cores=64 glaunch -Q -n1 -c1 --each "list-$width" --joblog "log-$width" sleep 2>/dev/null &
  farm=$!
  exec 7>"list-$width"
  printf '900\n%.0s' $(seq $((width - 2))) >&7
  until (($(pgrep -c -P $farm sleep) == width - 2)); do sleep 0.5; done
  before=$(cpu_ticks $farm)
  printf '0\n%.0s' $(seq $items) >&7
  until (($(wc -l <"log-$width") == items + 2)); do sleep 0.2; done
  awk -v ticks=$(($(cpu_ticks $farm) - before)) -v second="$(getconf CLK_TCK)" -v items=$items 'BEGIN {print ticks / second / items}'
  kill $farm
  wait $farm || true
}

ratio_row "--each, the launcher's CPU for an item at width 2,048" "$(cost 2048)" 'at width 64' "$(cost 64)" 'at most 1.5'

echo one >one.txt
start=$(GLAUNCH_CLUSTER=nodes=1000,sockets=2,cores=64 medians 3 5 'glaunch -Q -n1 -c1 --each one.txt true')
row '--each, one item on 1,000 nodes' "$(milliseconds "$start")" '' '' '' '100 ms'
