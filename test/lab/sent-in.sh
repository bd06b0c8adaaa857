#!/usr/bin/env bash
# shellcheck disable=SC2016
# From another shell, a job that salloc made shows its steps, and one sent in with --jobid queues with them.
# shellcheck source=test/lab/stand-ins.bash
source "$LAB/stand-ins.bash"
use_stand_ins

salloc -Q -N1 --exclusive srun -J first sh -c 'echo $SLURM_JOB_ID >job; until [ -e go ]; do sleep 0.1; done; echo first >>order
  until [ -e sent ]; do sleep 0.1; done' &
await test -s job
job=$(<job)
mentions 'glaunchctl' first "$(glaunchctl --job "$job" steps 2>&1)"
mentions 'scontrol' "StepId=$job.0 " "$(scontrol -o show step "$job" | grep Name=first)"
mentions 'the job is busy' busy "$(srun --jobid "$job" -I1 -n1 touch ran 2>&1)"
[[ ! -e ran ]] || echo 'FAILED: it ran on CPUs that another step holds'
check 'a step beside the other' "$job n1" "$(SLURM_JOB_ID=999 SLURM_JOB_NODELIST=n9 srun --jobid "$job" --overlap -n1 -J beside sh -c 'echo $SLURM_JOB_ID $SLURM_JOB_NODELIST' 2>&1)"
touch go sent
wait
has_both() { [[ $(glaunchctl --job "$job" history | grep -cE ' (first|beside) ') == 2 ]]; }
await has_both
finish
