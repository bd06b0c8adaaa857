#!/bin/bash
# A step that needs the whole node is not starved by the small ones that come after it.
#REHEARSE nodes=1,cores=4
set -eu

await() { until glaunchctl steps | grep -q "$1"; do sleep 0.05; done; }

mkfifo go
glaunch -n1 -c1 sh -c 'cat go; echo first' &
await '1 running'
glaunch -Q -n1 -c4 echo whole &
await '1 waiting'
glaunch -Q -n1 -c1 echo small &
await '2 waiting'

glaunch -n1 -c1 --immediate true 2>/dev/null || echo "--immediate gave up with status $?"
: >go
wait
