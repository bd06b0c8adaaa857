#!/usr/bin/env bash
# shellcheck disable=SC2016
# Work that has not started is failed by nobody else's fault.
#SBATCH -N3 --ntasks-per-node=1 --no-kill
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

waiting_steps() { [[ $(glaunchctl steps --json | grep -c '"waiting"') == "$1" ]]; }

# queue: a step on every node that runs until the file "go" appears, and behind it four that note their order.
queue() {
  rm -f ready go order
  glaunch "$@" bash -c 'source "$LAB/lib.sh"; echo >>ready; await test -e go' 2>holder.err &
  holder=$! waiters=()
  await has_lines 3 ready
  for place in 1 2 3 4; do
    glaunch -Q -N2 -n2 sh -c "[ \$SLURM_PROCID = 1 ] || echo $place >>order" 2>>waiters.err &
    waiters+=($!)
    await waiting_steps $place
  done
}

drains() {
  for waiter in "${waiters[@]}"; do wait "$waiter" || echo "FAILED: a waiting step after $1: $(<waiters.err)"; done
  check "the order after $1" '1 2 3 4' "$(xargs <order)"
}

queue
scancel -s TERM "$SLURM_JOB_ID"
wait $holder
check "the job's SIGTERM" 143 $?
drains "the job's SIGTERM"
check 'the next step' 'n1 n2 n3' "$(glaunch hostname | words)"

queue
pkill -KILL -f -- '--glaunch-coordinator$'
touch go
wait $holder
check 'a running step needs no coordinator' 0 $?
drains "the coordinator's death"

for how in --quiet --signal=KILL; do # srun reports the two in different words
  queue
  scancel $how "$(squeue -h -s -o '%i %j' | awk '$2 == "glaunch" { print $1 }' | tail -n1)"
  wait $holder
  mentions "scancel $how of the agents' step" 'glaunchctl cancel' "$(<holder.err)"
  drains "scancel $how of the agents' step"
done

queue
for node in n1 n2; do glaunch -N1 -n1 -w $node --overlap sh -c 'rm -rf "$GLAUNCH_STATE_DIR"'; done
glaunch -N1 -n1 --immediate true 2>/dev/null
check 'the job is still full without its state folders' 1 $?
check 'a nested step' n3 "$(glaunch -N1 -n1 -w n2 --overlap glaunch -N1 -n1 -w n3 --overlap hostname)"
touch go
wait $holder
drains 'the removal of the state folders'

exec 3<"/proc/$(agent_on n3)/ns/net"
queue --no-kill --node-timeout=8
nsenter --net=/proc/self/fd/3 ip link set eth0 down
touch go
wait $holder
mentions 'a cut link' 'n3 has not answered' "$(<holder.err)"
drains 'a cut link'
nsenter --net=/proc/self/fd/3 ip link set eth0 up
await sh -c 'glaunch -N3 true 2>/dev/null'

scontrol update JobId="$SLURM_JOB_ID" NodeList='n[1-2]' >/dev/null
check 'a job that has shrunk' 'n1 n2' "$(for _ in 1 2 3 4 5 6; do glaunch -N1 -n1 hostname; done | sort -u | xargs)"
mentions "a step of the job's old size" 'n3 is down (no longer in the job)' "$(glaunch true 2>&1)"
check 'a spare makes up for it' 'n1 n2' "$(glaunch --spare 1 hostname | words)"
check 'and of its new size' 'n1 n2' "$(SLURM_JOB_NUM_NODES=2 SLURM_NTASKS=2 glaunch hostname | words)"
check 'the history has one job through all of that' "job $SLURM_JOB_ID" "$(glaunchctl history --json | sed -n 's/^ *"job": "\(.*\)",$/\1/p' | sort -u)"
finish
