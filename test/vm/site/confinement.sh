#!/usr/bin/env bash
# shellcheck disable=SC2016
# Tasks are an ordinary user's, in the job's cgroup, and can open the job's GPUs and no others.
# Slurm: 22.05 26.05
#SBATCH -N2 --ntasks-per-node=1 --gres=gpu:1
# shellcheck source=test/vm/site/lib.bash
source "$SITE/lib.bash"

probe='for gpu in /dev/nvidia?; do { true <$gpu; } 2>/dev/null && open+=x; done
  [[ $(</proc/self/cgroup) == *slurmstepd.scope/* ]] && echo $(hostname) $UID $open'
check 'each task' 'n1 4242 x n2 4242 x' "$(glaunch bash -c "$probe" | words)"
finish
