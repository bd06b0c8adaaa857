#!/usr/bin/env bash
# The rows against srun. It starts on the login host of four nodes, and submits itself for each job.
set -euo pipefail
# shellcheck source=scripts/benchmarks/measure.sh
source benchmarks/measure.sh

srun="srun $(srun --version | grep -oE '[0-9]+\.[0-9]+' | head -n 1)"
two_tasks='-n2 -c1 --exact true'
eight_tasks='-N4 -n8 true'

# first_step STEP notes its time, which includes starting the agents, beside srun's.
first_step() { echo "$(medians 1 5 "srun $1") $(medians 1 1 "glaunch $1")" >>first-steps; }

# first_steps NODES WORK STEP takes the medians of five jobs.
first_steps() {
  rm -f first-steps
  for _ in {1..5}; do batch "$1" "$0" first_step "$3"; done
  middle() { cut -d' ' -f"$1" first-steps | median; }
  ratio_row "A job's first step, $2" "$(middle 2)" "$srun" "$(middle 1)" 'at most 1.5'
}

# Steps of one node take the job's nodes in turn, so three in four cross the network.
four_nodes() {
  local labelled='-N1 -n2 -l cat lines'
  glaunch true
  compare 'Two bound tasks' 8 4 "glaunch -N1 $two_tasks" "$srun" "srun -N1 $two_tasks" 'at least 25'
  compare '8 tasks on 4 nodes' 10 3 "glaunch $eight_tasks" "$srun" "srun $eight_tasks" 'at least 15'
  compare '200 backgrounded steps' 3 1 "$(backgrounded 200 glaunch)" "$srun" "$(backgrounded 200 srun)" 'at least 10'
  write_lines
  compare 'Two ranks, 100 MB of labelled lines each' 3 1 "glaunch $labelled" "$srun" "srun $labelled" 'at least 12'
  handed_over
}

handed_over() {
  local times added step="-Q --network=x $eight_tasks"
  mapfile -t times < <(medians 10 3 "glaunch $step" "srun $step")
  wait $!
  added=$(awk "BEGIN {printf(\"%.1f\", (${times[0]} - ${times[1]}) * 1000)}")
  row '8 tasks on 4 nodes, handed over' "$(milliseconds "${times[0]}")" "$srun" "$(milliseconds "${times[1]}")" "$added ms more" \
    "10 ms more$(awk "BEGIN {if ($added > 10) print \", **missed**\"}")"
}

if (($# > 0)); then
  "$@"
else
  first_steps 1 'two tasks on one node' "$two_tasks"
  first_steps 4 '8 tasks on 4 nodes' "$eight_tasks"
  batch 4 "$0" four_nodes
fi
