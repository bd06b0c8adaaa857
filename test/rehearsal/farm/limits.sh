#!/bin/bash
# A farm narrows itself to its descriptors, and one whose files block still ends at a signal.
export GLAUNCH_CLUSTER=cores=64
(ulimit -n 128; seq 100 | glaunch -n1 -c1 --each - sh -c 'sleep 0.1' 2>&1 | sed 's/only [0-9]*/only some/')

mkfifo unread unopened
exec 8<>unread
seq 2 >list
glaunch -n1 -c1 --each list sh -c 'head -c 1000000 /dev/zero; touch written' >unread 2>&1 &
stuck=($!)
glaunch -n1 -c1 -J opening --each list -o unopened echo 2>/dev/null &
stuck+=($!)
until [[ -e written ]] && glaunchctl steps | grep -q opening; do sleep 0.05; done
kill -TERM "${stuck[@]}"
for farm in "${stuck[@]}"; do
	wait "$farm"
	echo "status $?"
done
