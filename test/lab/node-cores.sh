#!/usr/bin/env bash
# Slurm counts a core of two threads as one CPU, and lends a part of a GPU under MPS.
# shellcheck source=test/lab/node-lib.sh
source "$LAB/node-lib.sh"

in_job -N1 --gres=mps:30 <<'JOB'
same '-n1 -c1' '-n1 --cpu-bind=threads' --gres=none
both_refuse -n2
rehearsed -n1 -c1
JOB
finish
