#!/bin/bash
# After kill -9 of a launcher the next step gets its CPU, but only once its processes are gone, even those that left its session.
#REHEARSE nodes=1,cores=1
set -eu

glaunch sh -c 'exec 9>in-use; flock 9; setsid sleep 60 & touch up; wait' & launcher=$!
until [ -e up ]; do sleep 0.05; done
glaunch -Q flock --nonblock in-use echo "the old processes are gone" & next=$!
until glaunchctl steps | grep -q '1 waiting'; do sleep 0.05; done

disown "$launcher"
kill -9 "$launcher"
wait "$next"
glaunchctl history | awk '$1 ~ /^[0-9]+$/ && NF > 9 { print "step " $1 ": " $2 }'
