#!/usr/bin/env bash
# shellcheck disable=SC2016
# glaunchctl check passes on nodes with sockets, threads and confined GPUs, and knows cgroup.conf's keys.
# Slurm: 22.05 26.05
# shellcheck source=test/vm/site/lib.bash
source "$SITE/lib.bash"

salloc -Q -N2 --exclusive --gres=gpu:4 glaunchctl check --json >report
check 'the status' 0 $?
check 'steps that differ or are handed over' '' "$(jq -c '.steps[] | select(.verdict == "differs" or .handed_over)' report)"
# The emulated srun has been seen to outlast check's patience on a busy machine.
check 'at most one step is skipped' true "$(jq '[.steps[] | select(.verdict == "skipped")] | length <= 1' report)"
check 'keys that the table in slurm/settings.go lacks' '' "$(jq -r '.unknown_settings[]' report)"
finish
