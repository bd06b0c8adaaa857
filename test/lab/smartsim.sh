#!/usr/bin/env bash
# As SmartSim does: find a named step's id in sacct, poll its state, and cancel it while another step lives on.
#SBATCH -N2 --exclusive
# shellcheck source=test/lab/stand-ins.bash
source "$LAB/stand-ins.bash"
use_stand_ins

id_of() { sacct --noheader -p --format=jobname,jobid | awk -F'|' -v name="$1" '$1 == name { id = $2 } END { print id }'; }
is_listed() { [[ $(id_of "$1") == "$SLURM_JOB_ID".* ]]; }
polls_as() { [[ $(sacct --noheader -p -b --jobs "$1") == "$1|$2|" ]]; }

start model-1 -N1 -n1
first=$!
start database-1 -N1 -n1
await is_listed database-1
model=$(id_of model-1) database=$(id_of database-1)
check 'the ids are those that the tasks have' "$SLURM_JOB_ID.0 $SLURM_JOB_ID.$(<database-1.id)" "$model $database"
await polls_as "$model" 'RUNNING|0:0'
scancel "$model"
check 'the cancellation' 0 $?
wait "$first"
await polls_as "$model" 'CANCELLED by 0|0:9'
await polls_as "$database" 'RUNNING|0:0'
touch database-1.go
wait
await polls_as "$database" 'FAILED|3:0'
check 'the agents are hidden' '' "$({ sacct -j "$SLURM_JOB_ID" -P; squeue -s; } | grep glaunch)"
finish
