#!/usr/bin/env bash
# shellcheck disable=SC2016
# From wherever a launcher or glaunchctl runs, it finds the same ledger and the job's true size.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

runs_again() {
  has_lines 4 ready && return
  sleep 1
  scontrol update JobId="$job" StartTime=now 2>/dev/null # a requeued job would wait for two minutes
  return 1
}

job=$(sbatch --parsable --requeue -N2 --ntasks-per-node=1 --wrap 'glaunch sh -c "echo >>ready; exec sleep 600"')
for run in 1 2; do
  await has_lines $((2 * run)) ready
  for node in n1 n2; do
    enter=(srun --jobid "$job" --overlap -N1 -n1 -w "$node" env -u GLAUNCH_STATE_DIR)
    mentions "run $run: a launcher on $node" 'held by step 0' "$("${enter[@]}" glaunch --immediate -N1 -n1 true 2>&1)"
    check "run $run: the size from $node" 'n1 n2' "$("${enter[@]}" glaunch --overlap -N2 -n2 hostname | words)"
    mentions "run $run: glaunchctl on $node" 'sleep 600' "$("${enter[@]}" glaunchctl steps)"
  done
  mentions "run $run: from the login host" 'sleep 600' "$(SLURM_JOB_ID=$job glaunchctl steps)"
  ((run == 2)) || { scontrol requeue "$job" && await runs_again; }
done
scancel "$job"
await queue_is_empty

check 'salloc, with its first step on a node' '0 1 2' "$(salloc -Q -N2 bash -c '
  step() { "$@" glaunch -N1 -n1 --cpu-bind=none printenv SLURM_STEP_ID; }
  step srun --overlap -N1 -n1 -w n2; step; step srun --overlap -N1 -n1 -w n1' | xargs)"
finish
