#!/usr/bin/env bash
# A node's NUMA nodes are Slurm's sockets, and its GPUs have types and places that only Slurm knows.
# shellcheck source=test/lab/node-lib.sh
source "$LAB/node-lib.sh"

in_job -N1 --exclusive --gres=gpu:volta:1 <<'JOB'
same '-n2 --cpu-bind=sockets' '-n2 -G4 --cpu-bind=cores --gpu-bind=closest' '-n1 -c2 --gres=gpu:tesla-x:2'
both_refuse --gres=gpu:tesla:1
rehearsed -n2 -G4 --gpu-bind=closest
JOB
in_job -N1 --exclusive --gres=gpu:tesla-x:1 <<<"same '-n2 -c1'"
in_job -N1 --gpus-per-node=2 <<'JOB'
check 'a handed-over step without GPUs' 'none' "$(GLAUNCH_HANDOVER=always glaunch -Q --gres=none sh -c 'echo ${CUDA_VISIBLE_DEVICES:-none}' 2>&1)"
JOB

# An overlapping step, as the agents' is, gets only the GPUs near its cores and the cores near its GPUs, unless it takes care.
in_job -N1 -n1 --gres=gpu:4 <<<'same -n1'
in_job -N1 -n2 --gres=gpu:1 --cpus-per-gpu=2 <<<"same '-n2 --cpu-bind=cores'"
finish
