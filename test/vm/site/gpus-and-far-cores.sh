#!/usr/bin/env bash
# shellcheck disable=SC2016
# The agents' cgroup holds the job's cores that are far from its GPU too.
# Slurm: 22.05
#SBATCH -N1 -n8 --gres=gpu:1
# shellcheck source=test/vm/site/lib.bash
source "$SITE/lib.bash"

check 'a CPU for each task' '0 1 2 3 4 5 6 7' "$(glaunch sed -n 's/^Cpus_allowed_list:\t//p' /proc/self/status 2>&1 | words)"
finish
