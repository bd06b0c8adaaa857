#!/usr/bin/env bash
# shellcheck disable=SC2016
# The job's first step comes from inside a step of srun's, whose end kills the coordinator and its srun with it.
# Slurm: 22.05 26.05
#SBATCH -N2 --ntasks-per-node=1
# shellcheck source=test/vm/site/lib.bash
source "$SITE/lib.bash"

srun --overlap -N1 -n1 -w n2 bash -c 'source "$SITE/lib.bash"; glaunch -N1 -n1 true; touch started; await test -e running' &
inner=$!
await test -e started
glaunch bash -c 'source "$SITE/lib.bash"; touch running; await test -e go; echo $SLURM_STEP_ID' >out &
wait $inner
check 'a later step has the same ledger' 2 "$(glaunch -N1 -n1 --overlap printenv SLURM_STEP_ID)"
touch go
wait $!
check 'a step that ran meanwhile' '0 1 1' "$? $(words <out)"
finish
