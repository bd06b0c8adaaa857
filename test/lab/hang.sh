#!/usr/bin/env bash
# shellcheck disable=SC2016
# One rank of a real MPI program skips a barrier, and both `stacks` and --stall name it and its function.
#SBATCH -N3 --ntasks-per-node=1
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

suspect() { grep -A3 'look here first' | xargs; }
two_places() { glaunchctl stacks >stacks.out 2>&1 && grep -q 'in 2 places' stacks.out; }

# hangs NAME FUNCTION GLAUNCH_ARGUMENTS...: rank 1 is the one, under a wrapper script.
hangs() {
  local name=$1 function=$2
  shift 2
  glaunch --stall=0:03,warn "$@" 1 >"$name.out" 2>"$name.err" &
  await has_lines 3 "$name.out"
  await two_places
  mentions "$name: stacks' rank" 'rank 1 on n2' "$(suspect <stacks.out)"
  mentions "$name: stacks' function" "$function" "$(suspect <stacks.out)"
  mentions "$name: the others" '2 ranks (0,2) on n[1,3]' "$(<stacks.out)"
  mentions "$name: their call" MPI_Barrier "$(<stacks.out)"
  await grep -q "$function" "$name.err"
  mentions "$name: the warning's rank" 'rank 1 on n2' "$(suspect <"$name.err")"
  check "$name: the ranks go on" '0 n1 1 n2 2 n3' "$(glaunchctl ranks --json | jq -r '.[] | select(.state != "stopped") | .rank, .node' | xargs)"
  kill $!
  wait $!
}

mpicc.mpich -g -o skip "$LAB/hang/skip.c"
printf '%s\n' '#!/bin/bash' '"$@" | cat' >wrapper
chmod +x wrapper
hangs MPICH read_the_mesh --mpi=pmi2 ./wrapper ./skip
hangs mpi4py load_the_batch --mpi=pmix ./wrapper /usr/bin/python3 "$LAB/hang/skip.py"

GLAUNCH_STALL=0:06 glaunch --mpi=pmi2 ./skip 2 >/dev/null 2>stall.err
check 'the status' 124 $?
mentions "--stall's rank" 'rank 2 on n3' "$(suspect <stall.err)"
mentions "--stall's function" read_the_mesh "$(suspect <stall.err)"
await none_named '^./skip'
finish
