#!/bin/bash
# Shards keep one log, so a part can be run again under another count, and an edit of the list loses no item.
export GLAUNCH_CLUSTER=cores=1
shard() { glaunch -Q -c1 --each list --shard="$1" --joblog log --resume echo | sort | xargs; }
seq 6 >list
shard 0/3
shard 0/2
sed -i 1inew list
shard 1/2
shard 0/2
