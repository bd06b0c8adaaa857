#!/usr/bin/env bash
# shellcheck disable=SC2016
# With no setting, a job's steps can be looked up after its end, with the states that srun's would have. Its runs stay apart.
# shellcheck source=test/lab/stand-ins.bash
source "$LAB/stand-ins.bash"
use_stand_ins
# In memory, since the last records must be written within KillWait, and a busy disk can take longer.
export XDG_STATE_HOME=/run/lab/kept-records
# A state names the user if the launcher acted on Slurm's SIGTERM before its agent did.
steps_of() { sacct -nP -o jobname,state,exitcode -j "$@" 2>/dev/null | grep -vE '^(job|batch)\|' | sed "s/ by $UID|/|/" | xargs; }
has_steps() { [[ $(steps_of "${@:2}") == "$1" ]]; }

cat >job <<'JOB'
#!/bin/bash
run=${SLURM_RESTART_COUNT:-0}
srun -J "good$run" true
GLAUNCH_HISTORY=/dev/null srun -J secret true
srun -J bad sh -c 'exit 3'
GLAUNCH_HISTORY=own.%j srun --overlap -J deaf bash -c 'trap "" TERM; touch deaf.up; exec sleep 500' &
srun --overlap -J hung sh -c 'touch hung.up; exec sleep 500'
JOB
job=$(sbatch --parsable -N1 -o out job)
await test -e deaf.up -a -e hung.up
scontrol requeue "$job"
first='good0|COMPLETED|0:0 bad|FAILED|3:0 deaf|CANCELLED|0:9 hung|CANCELLED|0:15'
first_sorted=$(tr ' ' '\n' <<<"$first" | words)
has_first() { [[ $(steps_of "$job" -D | tr ' ' '\n' | grep -v PENDING | words) == "$first_sorted" ]]; }
await has_first || steps_of "$job" -D
mentions "the job's output names the step" "*** STEP $job." "$(<out)"
mentions "the user's own file has it too" deaf "$(glaunchctl history --file "own.$job")"
check 'only the owner reads the record' 600 "$(stat -c %a "$XDG_STATE_HOME"/glaunch/lab/"$job".*)"
scancel "$job"

job=$(sbatch --parsable -N1 -J job --array=4 -o out --wrap 'srun -J killed sleep 500')
await grep -qrs killed "$XDG_STATE_HOME"
await is_in_state "${job}_4.0" 'RUNNING|0:0' 2>/dev/null
scancel "$job"
await queue_is_empty
await has_steps 'killed|CANCELLED|0:15' "${job}_4" || steps_of "${job}_4"
mentions "an array's task" killed "$(glaunchctl --job "${job}_4" history 2>&1)"
mentions 'a job with no record' 'no record of its steps' "$(glaunchctl --job 999 history 2>&1)"

HOME=/no/such/home XDG_STATE_HOME='' salloc -Q -N1 srun true >said 2>&1
check 'a missing home costs a step nothing' '0 ' "$? $(<said)"
[[ ! -e /no/such/home ]] || echo 'FAILED: the home was made'
finish
