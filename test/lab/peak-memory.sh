#!/usr/bin/env bash
#SBATCH -N1 --exclusive
# shellcheck disable=SC2016
# What the agent held for one step is not put down to the tasks of the next.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

peak_is() { glaunchctl history --json | jq "last | .peak_memory_kb $1"; }

head -c 60000000 /dev/zero | glaunch -N1 -n2 -O sh -c 'if [ $SLURM_PROCID = 0 ]; then cat >/dev/null; touch fed; else until [ -e fed ]; do sleep 0.05; done; fi'
glaunch -N1 -n1 true
check 'a small task after a large input' true "$(peak_is '< 40000')"
glaunch -N1 -n1 dd if=/dev/zero of=/dev/null bs=100M count=1 status=none
check 'a large task' true "$(peak_is '> 100000')"
finish
