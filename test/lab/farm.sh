#!/usr/bin/env bash
# shellcheck disable=SC2016
# A farm under Slurm: the job's end, its warning signal, a requeue, an array's shards, and leases under real agents.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

seq 4 >list
said=$(submit -N1 -t 5 --wrap 'glaunch -n1 -c1 -t 10 --each list echo; echo "status $?"')
mentions 'items that outlast the job' '4 left for the next job' "$said"
mentions 'their status' 'status 75' "$said"

# The items are leased, and so short that the warning may find none running.
seq 1500 >list
cat >job <<'JOB'
#!/bin/bash
GLAUNCH_LEASE=always glaunch -n1 -c1 --each list --joblog log --resume --drain=USR1 sh -c 'trap exit USR1; [ "$0" != 500 ] || [ -e drained ] || while :; do sleep 0.05; done
  echo "$0 $SLURMD_NODENAME $(cat /proc/$PPID/comm)" >>finished'
status=$?
echo $status >>statuses
((status != 75)) || { touch drained; exec "$0"; }
JOB
job=$(sbatch --parsable -N2 --ntasks-per-node=2 job)
await has_lines 600 finished
mentions 'a lease' '"lease": true' "$(glaunchctl --job "$job" steps --json)"
scancel -s USR1 "$job"
await has_lines 1 statuses
await grep -qP '^500\t.*\texited\t' log
pkill -KILL -o -f '^[^ ]*glaunch --glaunch-agent'
await queue_is_empty
check 'drained, then done' '75 0' "$(xargs <statuses)"
check 'every item finished' 1500 "$(cut -d ' ' -f 1 finished | sort -u | wc -l)"
check 'on both nodes' 'n1 n2' "$(cut -d ' ' -f 2 finished | sort -u | xargs)"
check 'the item that the warning cut short' 'interrupted exited' "$(awk -F '\t' '$1 == 500 {print $9}' log | xargs)"

seq 5 >list
sbatch -Q --array=1-2 -n1 --wrap 'glaunch -n1 --each list --shard --joblog shard true'
await queue_is_empty
check 'shards' '1 3 5 / 2 4' "$(tail -n +3 shard.0 | cut -f 1 | words) / $(tail -n +3 shard.1 | cut -f 1 | words)"

# Two jobs in turn run a study of small jobs. The first is drained, and lets its running case finish.
seq 4 >list
cat >case <<'CASE'
glaunch sh -c 'echo "$0 $SLURM_JOB_ID" >>solving; until [ -e "go.$SLURM_JOB_ID" ]; do sleep 0.05; done; echo "$0 $SLURMD_NODENAME"' "$1"
CASE
study='glaunch --each list --as-job -N2 --exact --joblog study --resume --drain=USR1,finish -o solved sh case; echo $? >status.$SLURM_JOB_ID'
first=$(sbatch --parsable -N2 --ntasks-per-node=1 --wrap "$study")
await has_lines 2 solving
scancel -s USR1 "$first"
drained() { ! glaunchctl --job "$first" steps 2>&1 | grep -q pending; }
await drained
touch "go.$first"
await test -s "status.$first"
second=$(sbatch --parsable -N2 --ntasks-per-node=1 --wrap "touch go.\$SLURM_JOB_ID; $study")
await queue_is_empty
check 'drained, then done by the next job' '75 0' "$(cat "status.$first" "status.$second" | xargs)"
check 'each case ran once, on both nodes' '1 n1 1 n2 2 n1 2 n2 3 n1 3 n2 4 n1 4 n2' "$(sort solved | xargs)"
check 'and none was cut short' 8 "$(wc -l <solving)"
finish
