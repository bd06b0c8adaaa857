#!/usr/bin/env bash
# usage: spawn.sh PROGRAM, which is spawn.c, in a job of two nodes with two cores each.
spawn=$(realpath "$1")
parent=(glaunch -N1 -n1 -c1 -w n1)
show() { sed -E 's,/[0-9]+( in|$),/one\1,' | paste -sd';'; } # which CPU a child gets is the engine's business
try() {
  echo "== $1"
  "${@:2}" >out 2>errors
  echo "$? $(show <out)"
}
mentions() { grep -q -- "$1" errors || cat errors; }

try 'the universe' "${parent[@]}" "$spawn" universe 3
try 'several parents and programs' glaunch -N2 -n2 -c1 "$spawn" host=n2.lab.example wdir=/usr 1 host=n1 1
try 'two programs on one node' glaunch -N1 -n2 -c1 -w n1 "$spawn" 1 1
glaunchctl history | grep -c "${spawn##*/}"
try 'again on the same cores' "${parent[@]}" "$spawn" do=again 3
try 'a child spawns' "${parent[@]}" "$spawn" do=nest host=n1 1
try "into the parent's file" "${parent[@]}" -o log "$spawn" do=fail-late host=n1 1
show <log
try 'oversubscribed' glaunch-mpiexec -n 1 -oversubscribe -usize 7 "$spawn" universe host=n1 3

try 'too many' "${parent[@]}" "$spawn" 4
mentions 'its own step'
try 'no such host' "${parent[@]}" "$spawn" host=n3 1
mentions "'n3' is not one of the job's nodes"
try 'no such program' "${parent[@]}" "$spawn" program=/absent 2
mentions /absent

try 'a child aborts' "${parent[@]}" "$spawn" do=abort 2
mentions 'the spawned step'
try 'a child dies' "${parent[@]}" "$spawn" do=die 1
try 'the parent dies' "${parent[@]}" "$spawn" do=parent-dies 3
echo '== the launcher is ended'
mkfifo pipe
"${parent[@]}" "$spawn" do=hang 3 >pipe 2>errors &
grep -q hanging pipe
glaunchctl steps | grep -c "${spawn##*/}"
kill $! && wait $!
echo "$? $(glaunchctl steps | grep -c "${spawn##*/}")"
