#!/usr/bin/env bash
# shellcheck disable=SC2016
# Launchers that reach the ledger through a link keep their steps when its server dies, and lose them when they do.
#SBATCH -N2 --ntasks-per-node=1
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

states_are() { [[ $(glaunchctl steps --json | sed -n 's/.*"state": "\(.*\)".*/\1/p' | xargs) == "$*" ]]; }
step_named() { glaunchctl steps | awk -v name="$1" '$0 ~ " " name " " { print $1 }'; }

# from_n2 NAME COMMAND...: a launcher on n2, with its task there.
from_n2() {
  srun --overlap -N1 -n1 -w n2 bash -c 'echo $$ >"$1.pid"; exec glaunch -Q -N1 -n1 -w n2 --cpu-bind=none -J "$@"' - "$@" 2>>errors
}

home_agent=$(agent_on n1)
from_n2 holder bash -c 'source "$LAB/lib.sh"; trap "echo >>signals" USR1; echo >>ready; await test -e go' &
holder=$!
await has_lines 1 ready
from_n2 first sh -c 'echo first >>order; exec sleep 600' &
await states_are running waiting
from_n2 second sh -c 'echo second >>order' &
second=$!
await states_are running waiting waiting

kill -KILL "$home_agent"
glaunchctl cancel --signal USR1 "$(step_named holder)"
await has_lines 1 signals
await states_are running waiting waiting
touch go
wait $holder
check 'the running step' 0 $?

await has_lines 1 order
began=$SECONDS
kill -KILL "$(<first.pid)"
wait $second
check 'the last waiter' 0 $?
check 'the order' 'first second' "$(xargs <order)"
check 'a dead launcher is not waited for' 1 $((SECONDS - began < 50))
check 'the signal came once' 1 "$(wc -l <signals)"
await nothing_booked
finish
