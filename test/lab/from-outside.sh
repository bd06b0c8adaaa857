#!/usr/bin/env bash
# shellcheck disable=SC2016
# glaunchctl --job and the stand-ins reach array tasks and heterogeneous jobs from the login host, and ended jobs through their history.
# shellcheck source=test/lab/stand-ins.bash
source "$LAB/stand-ins.bash"
use_stand_ins

# run_job NAME SRUN_OPTIONS SBATCH_OPTIONS...: a job with the steps NAME-a and NAME-b.
run_job() {
  local name=$1 options=$2
  shift 2
  job=$(sbatch --parsable -o "$name.out" "$@" <<JOB
#!/bin/bash
source "\$LAB/stand-ins.bash"
touch $name.up; await test -e $name.begin
start $name-a --overlap -N1 -n1; start $name-b --overlap -N1 -n1 $options; wait
JOB
  )
  await test -e "$name.up"
}

mentions 'with no job at hand' 'name one with --job ID' "$(glaunchctl steps 2>&1)"
mentions 'no such job' 'there is no job 999' "$(glaunchctl --job 999 steps 2>&1)"

run_job array '' -N1 --array=7
mentions 'before the first step' '0 running' "$(glaunchctl --job "${job}_7" steps 2>&1)"
check 'the look left nothing behind' batch "$(/usr/bin/squeue -s -h -o %j | grep -v glaunchctl)"
touch array.begin
await test -s array-b.id
mentions 'an array task' '2 running' "$(glaunchctl steps --job "${job}_7" 2>&1)"
mentions 'topology' n1 "$(glaunchctl -j "$job" topology 2>&1)"
check 'one error line' 'glaunchctl: error: there is no step 9; glaunchctl steps lists them 1' "$(glaunchctl -j "$job" cancel 9 2>&1 | tr '\n' ' '; echo "${PIPESTATUS[0]}")"
check 'squeue' "${job}_7.0 ${job}_7.1 ${job}_7.batch" "$(squeue -s -h -o %i | xargs)"
check 'sstat' "$job.0|1" "$(sstat -nP -j "$job" -o jobid,ntasks)"
scancel "${job}_7.0"
await is_in_state "${job}_7.0" 'CANCELLED by 0|0:9'
check 'the other step lives' 'RUNNING|0:0' "$(state_of "${job}_7.1")"
touch array-b.go
await queue_is_empty
check 'after the job' 'FAILED|3:0' "$(state_of "$job.1")"
mentions 'which glaunchctl has too' array-b "$(glaunchctl --job "${job}_7" history 2>&1)"

run_job mixed --het-group=1 -N1 : -N1
touch mixed.begin
await test -s mixed-b.id
mentions 'a component' '2 running' "$(glaunchctl --job "$job+1" steps 2>&1)"
check 'each step is under its component' "$job.0 $job.batch $((job + 1)).1" "$(squeue -s -h -o %i | xargs)"
check 'in sacct too' "$job+1.1" "$(sacct -nP -j "$job.1" -o jobid)"
scancel -s USR1 "$job+1.1"
glaunchctl --job "$((job + 1))" cancel -s TERM 0
await test -s mixed-a.got -a -s mixed-b.got
check 'the signals' 'TERM USR1' "$(cat mixed-?.got | xargs)"
scancel "$job"
finish
