#!/usr/bin/env bash
# How the CPU time of launchers grows with their number. A rehearsal lends the cores for a thousand at once.
set -euo pipefail
# shellcheck source=scripts/benchmarks/measure.sh
source benchmarks/measure.sh

export GLAUNCH_CLUSTER=cores=1000 GLAUNCH_STATE_DIR=/run/growth

await_steps() { until (($(glaunchctl steps --json | jq length) == $1)); do sleep 0.5; done; }

# Tasks that wait for the lock on the file "gate" end once it is opened.
close_gate() { exec 9>gate && flock 9; }
open_gate() { flock --unlock 9; }

# crowd COUNT FUNCTION calls it so many times at once, each with its number, and writes their CPU seconds to the file "cpu".
crowd() {
  local index TIMEFORMAT='%U %S'
  {
    time {
      for ((index = 1; index <= $1; index++)); do "$2" "$index" 2>>crowd.log & done
      wait
    }
  } 2>&1 | awk '{print $1 + $2}' >cpu
}

runner() { exec glaunch -n1 -c1 --exact flock --shared gate true; }
waiter() { exec glaunch -n1 -c1 --exact --mem="$1" true; }

running_steps() {
  close_gate
  crowd "$1" runner &
  await_steps "$1"
  open_gate
  wait
}

unlike_waiters() {
  close_gate
  glaunch -n1 flock --shared gate true &
  await_steps 1
  crowd "$1" waiter &
  await_steps $(($1 + 1))
  open_gate
  wait
}

# The sizes take turns, and the first round only has the machine find the memory.
for work in running_steps unlike_waiters; do
  for round in 0 1 2 3; do
    for count in 100 1000; do
      take_turns
      $work $count
      ((round == 0)) || cat cpu >>"$work.$count"
    done
  done
  ratio_row "CPU time of 1,000 ${work/_/ }" "$(median <"$work.1000")" 'glaunch, 100' "$(median <"$work.100")" 'at most 12'
done
