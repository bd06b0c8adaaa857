#!/usr/bin/env bash
# shellcheck disable=SC2016
# A silent node costs a step nothing until its timeout, and keeps none from being ended.
#SBATCH -N3 --ntasks-per-node=2 --no-kill
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

exec 3<"/proc/$(agent_on n3)/ns/net"
glaunch -N2 -n2 -c1 -w n2,n3 bash -c 'source "$LAB/lib.sh"; echo >>ready; await test -e go; hostname; echo >>wrote' >out 2>err &
running=$!
await has_lines 2 ready
nsenter --net=/proc/self/fd/3 ip link set eth0 down
touch go
await has_lines 2 wrote
await grep -q 'node n3 is silent' err
check 'new work avoids the node' 'n1 n2' "$(glaunch -N2 -n2 -c1 hostname | words)"
glaunch -N3 -n3 -c1 hostname >whole.out 2>whole.err &
whole=$!
await grep -q n3 whole.err
nsenter --net=/proc/self/fd/3 ip link set eth0 up
wait $running
check 'output and status arrive afterwards, once' '0 n2 n3' "$? $(words <out)"
check 'what the user is told' '1 1' "$(grep -c 'n3 is silent' err) $(grep -c 'n3 is back' err)"
wait $whole
check 'a step that needs the node waits for it' '0 n1 n2 n3' "$? $(words <whole.out)"

agent=$(agent_on n3)
glaunch -N3 -n3 -c1 sh -c 'echo >>up; exec sleep 7777' 2>err &
running=$!
await has_lines 3 up
kill -STOP "$agent"
await grep -q 'node n3 is silent' err
kill -QUIT $running
wait $running
check 'a step on a frozen node can be ended' 137 $?
check 'and the healthy nodes pass on' 'n1 n2' "$(glaunch -Q -N2 -n4 hostname | sort -u | xargs)"
kill -CONT "$agent"
await none_named '^sleep 7777'
check 'the node is used again' 'n1 n2 n3' "$(glaunch -Q -N3 -n6 hostname | sort -u | xargs)"
await nothing_booked
finish
