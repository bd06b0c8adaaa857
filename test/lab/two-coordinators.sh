#!/usr/bin/env bash
# shellcheck disable=SC2016
# The first steps come from several nodes at once, and still share one ledger.
#SBATCH -N3 --ntasks-per-node=1
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

check 'step ids' '0 1 2' "$(srun --overlap glaunch -N1 -n1 --cpu-bind=none printenv SLURM_STEP_ID | words)"
check 'the script joins them' 3 "$(glaunch -N1 -n1 printenv SLURM_STEP_ID)"
finish
