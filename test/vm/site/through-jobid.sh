#!/usr/bin/env bash
# shellcheck disable=SC2016
# A launcher that enters a job through srun --jobid, on a node that is not its first, shares its ledger and knows its size.
# Slurm: 22.05
# shellcheck source=test/vm/site/lib.bash
source "$SITE/lib.bash"

start_job -N2 -n2 <<<'glaunch sh -c "echo >>up; exec sleep 600"'
await has_lines 2 up
srun --jobid "$job" --overlap -N1 -n1 -w n2 bash -c '
  glaunch --immediate=1 -N1 -n1 touch ran 2>/dev/null
  glaunch --overlap -N2 -n2 hostname >nodes
  glaunchctl steps >steps'
[[ ! -e ran ]] || echo 'FAILED: it ran on CPUs that another step holds'
check 'the nodes that it reaches' 'n1 n2' "$(words <nodes)"
mentions 'the steps that it sees' 'sh -c' "$(<steps)"
scancel "$job"
finish
