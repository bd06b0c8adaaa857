#!/usr/bin/env bash
# shellcheck disable=SC2016
# A long step outlives the loss of a node, on the spare or once the node is back.
#SBATCH -N4 --ntasks-per-node=1 --no-kill
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

task='echo $SLURM_PROCID:$SLURMD_NODENAME:$SLURM_NODEID:$MASTER_ADDR >>try-$GLAUNCH_TRY; [ $GLAUNCH_TRY = 2 ] || exec sleep 7777'
exec 3<"/proc/$(agent_on n2)/ns/net"

glaunch --retries 1 --spare 1 --node-timeout 5 --master-addr sh -c "$task" 2>err &
await has_lines 3 try-1
nsenter --net=/proc/self/fd/3 ip link set eth0 down
wait $!
check 'the spare has the lost rank' '0 0:n1:0:n1 1:n4:1:n1 2:n3:2:n1' "$? $(words <try-2)"
check 'the old tasks were gone first' '' "$(pgrep -f '^sleep 7777')"
mentions 'the retry' 'lost n2; n4 replaces n2 (it was lost)' "$(<err)"
check 'a job with --no-kill is not warned' '' "$(grep no-kill err)"
mentions 'the history' 'n2: it was lost' "$(glaunchctl history)"
nsenter --net=/proc/self/fd/3 ip link set eth0 up
await glaunch -Q -N4 true

rm try-*
glaunch --retries 1 --node-timeout 5 sh -c "$task" 2>err &
await has_lines 4 try-1
nsenter --net=/proc/self/fd/3 ip link set eth0 down
await grep -q 'waiting up to .* for n2 to return' err
nsenter --net=/proc/self/fd/3 ip link set eth0 up
wait $!
check 'without a spare it waits' '0 0:n1:0: 1:n2:1: 2:n3:2: 3:n4:3:' "$? $(words <try-2)"

rm try-*
GLAUNCH_HANDOVER=always glaunch --retries 1 --spare 1 --torch -o out --node-check '! grep -sx $SLURMD_NODENAME bad' sh -c \
  'echo $GLAUNCH_TRY:$RANK/$WORLD_SIZE:$LOCAL_WORLD_SIZE:$SLURMD_NODENAME:$MASTER_ADDR; echo >>try; echo n1 >bad
  [ $GLAUNCH_TRY = 2 ] || { until [ $(wc -l <try) = 3 ]; do sleep 0.1; done; [ $RANK = 0 ] || sleep 7777; exit 1; }' 2>err
check 'the same through the real srun' '0 1:0/3:1:n1:n1 1:1/3:1:n2:n1 1:2/3:1:n3:n1 2:0/3:1:n4:n4 2:1/3:1:n2:n4 2:2/3:1:n3:n4' "$? $(grep '^[12]:' out | words)"

glaunch --retries 1 sh -c "$task" 2>err &
await has_lines 4 try-1
scancel --signal=TERM "$SLURM_JOB_ID"
wait $!
check "nothing is retried after the job's SIGTERM" '143 try-1' "$? $(echo try-*)"
finish
