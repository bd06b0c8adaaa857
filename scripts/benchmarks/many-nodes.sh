#!/usr/bin/env bash
# The batch script for steps across four nodes.
set -euo pipefail
# shellcheck source=scripts/benchmarks/measure.sh
source benchmarks/measure.sh

step='-N4 -n8 true'
srun_takes=$(medians 1 9 "srun $step")
ratio_row "A job's first step, 8 tasks on 4 nodes" "$(medians 1 1 "glaunch $step")" srun "$srun_takes"
compare '8 tasks on 4 nodes, agents up' 10 3 "glaunch $step" srun "srun $step"
