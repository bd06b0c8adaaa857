#!/bin/bash
# An item that has had the farm's signal is not done; with finish it does not get it.
# shellcheck disable=SC2016
export GLAUNCH_CLUSTER=cores=1
seq 2 >list
mkfifo reached
start() {
	rm -f log go
	glaunch -c1 --each list --joblog log --resume "$@" bash -c '
		trap "exit 0" USR1; [[ {} == 2 ]] || { echo >reached; until [[ -e go ]]; do sleep 0.01; done; }; echo {} finished' 2>errors &
	read -r <reached
}
report() {
	wait $!
	echo "status $?: $(grep items: errors)"
}
for GLAUNCH_LEASE in never always; do
	export GLAUNCH_LEASE
	start
	kill -USR1 $!
	report
	start --drain=USR1,finish
	until glaunchctl steps | grep -q pending; do sleep 0.02; done
	kill -USR1 $!
	while glaunchctl steps | grep -q pending; do sleep 0.02; done
	touch go
	report
done
