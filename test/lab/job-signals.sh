#!/usr/bin/env bash
# shellcheck disable=SC2016
# Slurm's signals to the job reach every task once.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

for nodes in 1 3; do
  mkdir "$nodes" && cd "$nodes" || exit
  tasks=$((2 * nodes))
  job=$(sbatch --parsable -N"$nodes" --ntasks-per-node=2 --wrap 'glaunch "$LAB/counter"')
  await has_lines $tasks ready

  scancel -s USR1 "$job"
  await has_lines $tasks usr1
  # Under cgroup tracking Slurm signals only its own tasks, which are the shims.
  pgrep -f '^[^ ]*/glaunch --glaunch-shim' | xargs kill -USR2
  await has_lines $tasks usr2

  touch go
  await queue_is_empty
  check "USR1 on $nodes nodes" "$(seq 0 $((tasks - 1)) | words)" "$(words <usr1)"
  check "USR2 on $nodes nodes" "$(seq 0 $((tasks - 1)) | words)" "$(words <usr2)"
  await none_named 'glaunch --glaunch-'
  cd ..
done
finish
