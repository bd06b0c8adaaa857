#!/usr/bin/env bash
#SBATCH -N2 --exclusive
# Under stepmgr, which hides a job's steps from squeue, an id still means one step, and swait does not wait for the agents.
# shellcheck source=test/lab/stand-ins.bash
source "$LAB/stand-ins.bash"
use_stand_ins
J=$SLURM_JOB_ID

start zero -N1 -n1 -w n1
zero=$!
start one -N1 -n1 -w n2
check 'scontrol' 'Name=zero Name=one' "$(scontrol show step "$J" | grep -oE 'Name=(zero|one|glaunch)' | xargs)"
check 'sstat' "$J.1" "$(sstat -nP -o jobid -j "$J.1" 2>&1)"
scancel "$J.0"
wait $zero
check 'the cancelled step' 137 $?
check 'swait waits for the other' 'swait: error: timed out after 1 seconds' "$(swait --timeout=1 2>&1)"
touch one.go
wait $!
check 'which was left alone' 3 $?
srun -Q -N1 -n1 --async sh -c 'sleep 0.5; touch async.done' >/dev/null
swait --timeout=40
check 'swait returns' "0 async.done" "$? $(ls async.done)"
finish
