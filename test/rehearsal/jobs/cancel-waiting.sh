#!/bin/bash
# A waiting step can be cancelled by its id, or by a signal to its launcher. It never starts.
#REHEARSE nodes=1,cores=1
set -eu

await() { until glaunchctl steps | grep -q "$1"; do sleep 0.05; done; }

mkfifo go
glaunch cat go &
await '1 running'
glaunch -Q echo never 2>/dev/null & by_id=$!
await '1 waiting'
glaunch -Q echo never 2>/dev/null & by_signal=$!
await '2 waiting'
glaunch -Q echo last &
await '3 waiting'

glaunchctl cancel 1
wait "$by_id" || echo "step 1 was cancelled"
kill "$by_signal"
wait "$by_signal" || echo "step 2 was cancelled"
: >go
wait
