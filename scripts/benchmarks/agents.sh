#!/usr/bin/env bash
# The batch script for one task on each of the job's nodes.
set -euo pipefail
# shellcheck source=scripts/benchmarks/measure.sh
source benchmarks/measure.sh

glaunch true
compare "One task on each of $SLURM_JOB_NUM_NODES nodes" 5 1 'glaunch true' srun 'srun true' ''
