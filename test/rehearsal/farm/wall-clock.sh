#!/bin/bash
# What cannot end in time, and what the job's warning cuts short, remains for the next run.
# shellcheck disable=SC2016,SC1083
export GLAUNCH_CLUSTER=cores=1
printf '%s\n' name,limit a,1 b,90 c,1 d,1 >runs.csv
mkfifo reached
farm=(glaunch -n1 --table runs.csv -t {limit} --joblog log --resume --drain=USR1 bash -c '
	[[ $1 == "$STALL" ]] && trap "echo $1 saved its state; exit" USR1 && echo >reached && while :; do sleep 0.01; done
	echo "$1"' item {name})

SLURM_JOB_END_TIME=$((EPOCHSECONDS + 3600)) STALL=c "${farm[@]}" 2>errors &
read -r <reached
until glaunchctl steps | grep -q 'pending.*1 item'; do sleep 0.05; done
kill -USR1 $!
wait $!
echo "status $?"
grep -e remains -e items: errors
SLURM_JOB_END_TIME=$((EPOCHSECONDS + 3600)) "${farm[@]}" 2>/dev/null
echo "status $?"
"${farm[@]}" 2>&1
