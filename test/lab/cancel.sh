#!/usr/bin/env bash
# shellcheck disable=SC2016
# When the job is ended, tasks get one SIGTERM and keep their grace period, though the script's shell dies.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

start() {
  mkdir "$1" && cd "$1" || exit
  job=$(sbatch --parsable -N"$2" --ntasks-per-node=1 --wrap 'glaunch "$LAB/counter" & echo $! >launcher; wait; exec sleep 600')
  await has_lines "$2" ready
}

conclude() {
  await has_lines "$1" term
  sleep 1 # in which a second signal, or a kill, would come
  touch go
  await has_lines "$1" saved
  check "SIGTERM in ${PWD##*/}" "$(seq 0 $(($1 - 1)) | words)" "$(words <term)"
  scancel "$job"
  await queue_is_empty
  await none_named 'glaunch --glaunch-'
  cd ..
}

for nodes in 1 3; do
  start "scancel-$nodes" $nodes
  scancel "$job"
  conclude $nodes
done

# Under cgroup tracking only the shims get SIGTERM, and the script's descendants are killed at once.
start cgroup 3
await pgrep -P "$(<launcher)" >/dev/null # the watchdog, which would otherwise escape the kill below
coordinator=$(pgrep -f -- '--glaunch-coordinator$')
pgrep -f '^[^ ]*/glaunch --glaunch-shim' | xargs kill -TERM
{ pgrep -P "$(<launcher)"; cat launcher; echo "$coordinator"; } | xargs kill -KILL
conclude 3
finish
