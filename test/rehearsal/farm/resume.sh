#!/bin/bash
# After SIGTERM, and after kill -9 with a torn log, --resume runs each remaining item once.
# shellcheck disable=SC2016
export GLAUNCH_CLUSTER=cores=1
seq 5 >list
mkfifo reached
farm=(glaunch -n1 -c1 --each list --joblog log --resume
	bash -c 'if [[ $1 == "$STALL" ]]; then echo >reached; exec sleep 600; fi; echo "$1"' item)

STALL=2 "${farm[@]}" 2>errors &
read -r <reached
glaunch -n1 -c1 --each list --joblog log --resume echo 2>&1 | cut -d , -f 1
kill -TERM $!
wait $!
echo "status $?"
grep items: errors

STALL=4 "${farm[@]}" &
read -r <reached
kill -KILL $!
wait $!
printf '4\t1\t2026-01-01T00:00:00.000Z\t0.001\t0\t"4' >>log
"${farm[@]}" 2>&1
