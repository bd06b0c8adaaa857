#!/usr/bin/env bash
# shellcheck disable=SC2016
# Whatever dies, the step ends, nothing stays behind, and later steps go on.
#SBATCH -N3 --ntasks-per-node=1 --no-kill
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

# start OPTIONS...: a step whose tasks each leave a process in a session of its own.
start() {
  rm -f ready go
  glaunch "$@" bash -c 'source "$LAB/lib.sh"; setsid sleep 7777 & echo >>ready; await test -e go; hostname' >out 2>err &
  launcher=$!
  await has_lines 3 ready
}

recovered() {
  await none_named '^sleep 7777'
  await nothing_booked
  check "a step after $1" 'n1 n2 n3' "$(glaunch hostname | words)"
}

fails_naming() {
  wait $launcher && echo "FAILED: the step survived $2"
  mentions "the message after $2" "$1" "$(<err)"
}

agent=$(agent_on n2)
start
kill -KILL "$agent"
fails_naming 'agent on n2' 'a killed agent'
recovered 'a killed agent'

agent=$(agent_on n1)
start --no-kill
kill -KILL "$agent" $(($(ps -o ppid= "$agent")))
await grep -q n1 err
touch go
fails_naming 'agent on n1' 'a killed agent and shim'
check '--no-kill spares the rest' 'n2 n3' "$(words <out)"
recovered 'a killed agent and shim'

start
kill -KILL $launcher
recovered 'a killed launcher'

start
kill -KILL "$(pgrep -f -- '--glaunch-coordinator$')"
touch go
wait $launcher
check 'a running step needs no coordinator' 0 $?
recovered 'a killed coordinator'

# Meanwhile a launcher that is only stopped, with output piling up, keeps its step.
glaunch -N1 -n1 -w n2 --overlap sh -c 'echo >>flowing; until [ -e flood ]; do sleep 0.05; done; head -c 30000000 /dev/zero' >flood.out &
stopped=$!
await test -e flowing
kill -STOP $stopped
touch flood
network=/proc/$(agent_on n3)/ns/net
exec 3<"$network"
start --node-timeout=8
nsenter --net=/proc/self/fd/3 ip link set eth0 down
fails_naming 'agent on n3 has not answered' 'a cut link'
await none_named '^sleep 7777'
await sh -c 'glaunchctl steps | grep -q "without n3"'
kill -CONT $stopped
wait $stopped
check 'the stopped launcher' '0 30000000' "$? $(wc -c <flood.out)"
check 'steps avoid the node' 'n1 n2' "$(glaunch -N2 -n2 hostname | words)"
nsenter --net=/proc/self/fd/3 ip link set eth0 up
await sh -c '! glaunchctl steps | grep -q "without n3"'
recovered 'a mended link'
finish
