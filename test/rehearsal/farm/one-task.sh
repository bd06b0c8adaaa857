#!/bin/bash
# An item is one task whatever the job's counts, and its own values beat the caller's.
# shellcheck disable=SC2016,SC1083
export GLAUNCH_CLUSTER=nodes=2,cores=4 SLURM_NTASKS=8 SLURM_JOB_NUM_NODES=2 SLURM_NTASKS_PER_NODE=4 SEED=42 KEPT=caller
printf '%s\n' seed 7 >runs.csv
for counts in '' -N2 -n3 '-w n2' --ntasks-per-node=2; do
	# shellcheck disable=SC2086
	echo "$counts: $(glaunch -Q -c1 $counts --table runs.csv echo {seed} | xargs)"
done
glaunch -Q --table runs.csv --export=ALL,SEED={seed},KEPT=typed sh -c 'echo ${SEED} ${KEPT}'
