#!/bin/bash
# A leased item sees what an ordinary step would, other steps get their turn, and a killed farm leaves nothing.
# shellcheck disable=SC2016
export GLAUNCH_CLUSTER=nodes=9,cores=128,gpus=1
seq 1100 >list
own='^(GLAUNCH_(ITEM|CPUS)|SLURM_(STEP_?ID|TASK_PID|CPU_BIND|STEP_NODELIST)|SLURMD_NODENAME|PMI|OMPI_MCA_.*_backing_directory|_=|SHLVL)'
variables() { grep -Ev "$own" | sort; }
echo 1 | glaunch -Q -n1 -c1 --gres=none --each - sh -c env | variables >ordinary

GLAUNCH_HISTORY=history glaunch -n1 -c1 --gres=none --each list --joblog log -o 'out/{}' sh -c '[ "$0" != 1100 ] || env' 2>&1
variables <out/1100 | grep -v GLAUNCH_HISTORY | diff ordinary - && echo the same variables
echo "$(find out -type f | wc -l) files, $(tail -n +3 log | cut -f 8 | sort -u | wc -l) step ids, $(grep -c "\"job\":\"the described cluster" history) records"

export GLAUNCH_CLUSTER=nodes=4,cores=2
for where in -wn2 -r3; do
  seq 6 | GLAUNCH_LEASE=always glaunch -Q -c1 "$where" --each - sh -c \
    'sleep 0.2; echo $SLURMD_NODENAME; glaunchctl steps --json | grep -o "\"lease\": *true"' | sort -u | xargs
done

export GLAUNCH_CLUSTER=nodes=3,cores=1
glaunch -wn1 -N1 -n1 sh -c 'touch full; until [ -e met-1 ]; do sleep 0.05; done' &
until [[ -e full ]]; do sleep 0.05; done
seq 2 | GLAUNCH_LEASE=always glaunch -Q -c1 --each - sh -c 'until [ $0 = 2 -o -e met-2 ]; do sleep 0.05; done; touch met-$0' && echo past a full node
wait

export GLAUNCH_CLUSTER=cores=2
yes 0 | glaunch -Q -n1 -c1 --each - --joblog log sh -c '[ ! -e hold ] || { setsid sleep 600 & echo $! >>strays; wait; }' &
farm=$!
until glaunchctl steps --json | grep -q '"lease": *true'; do sleep 0.05; done
glaunch -n1 -c2 echo a step in between
touch hold
until [[ -s strays ]]; do sleep 0.05; done
kill -KILL $farm
glaunch -n1 -c2 echo a step afterwards
xargs ps -o stat= -p <strays | grep -vc Z
true
