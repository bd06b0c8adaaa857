#!/usr/bin/env bash
# usage: one-node.sh LIBRARY, with $PROGRAMS holding the built programs
layout=$PROGRAMS/layout.$1

glaunch -O -n3 "$layout"
# shellcheck disable=SC2016
glaunch -O -n2 bash -c '"$0"; exit' "$layout"
printf '0 %s\n1-2 %s\n' "$layout" "$layout" >programs
glaunch -O -n3 --multi-prog programs | cut -d' ' -f1-3
glaunch -O -n1 --overlap "$layout" : -O -n2 --overlap "$layout"

echo 'inside another step, and side by side'
glaunch --overlap -n1 glaunch --overlap -O -n2 "$layout"
for _ in 1 2 3; do glaunch --overlap -O -n2 "$layout" & done
wait
