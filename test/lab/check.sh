#!/usr/bin/env bash
# shellcheck disable=SC2016,SC2154
# glaunchctl check passes, and the table of settings has every key of this Slurm.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

mentions 'outside a job' 'needs a Slurm job' "$(glaunchctl check 2>&1)"

submit -N2 --exclusive --gres=gpu:2 --wrap 'glaunchctl check --json >report; echo $? >status'
check 'the status' 0 "$(<status)"
check 'steps that do not agree natively' '' "$(jq -c '.steps[] | select(.verdict != "agrees" or .handed_over)' report)"
check 'the steps' 15 "$(jq '.steps | length' report)"
check 'keys that the table in slurm/settings.go lacks' '' "$(jq -r '.unknown_settings[]' report)"
check 'hand-overs' '' "$(jq -r '.hand_overs[]' report)"
check 'MPI' 'true true' "$(jq '.mpi | .srun, .glaunch | any(. == "pmi2")' report | xargs)"
mentions 'the PMIx library' PMIx "$(jq -r '.mpi.pmix' report)"
finish
