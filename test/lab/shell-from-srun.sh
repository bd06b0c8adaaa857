#!/usr/bin/env bash
# shellcheck disable=SC2016,SC2154
# A shell that srun bound to one CPU, on any node, starts steps on all the job's.
# shellcheck source=test/lab/alike.bash
source "$LAB/alike.bash"

export inner='$run --overlap -N$SLURM_JOB_NUM_NODES -n$((2 * SLURM_JOB_NUM_NODES)) --cpu-bind=threads -l sh -c "echo \$(hostname) \$(grep Cpus_allowed_list /proc/self/status)" | sort'
from_rank() { salloc -Q -w "n[1-$1]" --ntasks-per-node=2 srun --overlap --cpu-bind=threads bash -c '((SLURM_PROCID != $0)) || eval "$inner"' "$2"; }
alike 'on one node' '1: n1' from_rank 1 1
alike 'on the second of two' '3: n2' from_rank 2 3
finish
