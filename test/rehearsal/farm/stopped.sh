#!/bin/bash
# A farm that is stopped still gives signs of life, since its item runs on. One that is killed leaves nothing that gives any.
export GLAUNCH_CLUSTER=cores=1
mkfifo reached go
farm() { exec glaunch -Q -c1 --each list --joblog log --resume sh -c 'echo >reached; read -r _ <go; echo {}'; }
echo first >list
farm &
read -r <reached
kill -STOP $!
until grep -qs 'stopped [0-9]' .log.farm/*.beat; do sleep 0.05; done
echo >go
kill -CONT $!
wait $!
echo "status $?"

echo second >list
farm &
read -r <reached
kill -KILL $!
while pgrep -r D,R,S -f -- "--glaunch-farm-proxy $(pwd -P)/" >/dev/null; do sleep 0.05; done
