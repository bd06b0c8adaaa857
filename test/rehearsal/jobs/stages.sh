#!/bin/bash
# Prepare on one CPU, sweep over more parameters than there are CPUs, then gather on every node.
#REHEARSE nodes=2,cores=4
# shellcheck disable=SC2016 # the tasks expand these variables
set -eu
export GLAUNCH_HISTORY=$PWD/steps.jsonl

glaunch -n1 -c1 -J prepare mkdir results

pids=()
for size in {1..12}; do
	glaunch -Q -n1 -c2 -J sweep -o "results/$size" bash -c 'echo $(($1 * $1)); [ "$1" != 7 ]' - "$size" 2>/dev/null &
	pids+=($!)
done
for index in "${!pids[@]}"; do
	wait "${pids[index]}" || echo "size $((index + 1)) failed with status $?"
done

glaunch -N2 -n2 -l -J gather awk '{ sum += $1 } END { print sum }' results/* | sort

# The file outlives the job.
glaunchctl history --file steps.jsonl --summary | grep -o '[0-9]* steps, [0-9]* failed'
