#!/usr/bin/env bash
# shellcheck disable=SC2016
# salloc, typed on the job's own node, leaves its shell outside the job. The tasks must still be inside.
# Slurm: 22.05
# Host: n1
# shellcheck source=test/vm/site/lib.bash
source "$SITE/lib.bash"

probe='for gpu in /dev/nvidia?; do { true <$gpu; } 2>/dev/null && open+=x; done; echo "$(</proc/self/cgroup), opens $open."'
where=$(salloc -Q -w n1 -n1 --gres=gpu:1 glaunch bash -c "$probe" 2>&1)
mentions "the task's cgroup" slurmstepd.scope/ "$where"
mentions 'its GPUs' 'opens x.' "$where"
finish
