#!/usr/bin/env bash
# A program that cannot have its protocol fails with the way out, and prints no "rank 0 of 1".
try() {
  local advice=$1
  shift
  "$@" 2>errors || grep -o -m1 -e "$advice" errors
}

try 'needs --mpi=pmi2' glaunch -O -n2 --mpi=pmix "$PROGRAMS/hello.mpich"
try 'install libpmix' env GLAUNCH_PMIX_LIBRARY=/nonexistent glaunch -O -n2 "$PROGRAMS/hello.openmpi"
try 'the same MPI' glaunch -n1 --overlap "$PROGRAMS/hello.mpich" : -n1 --overlap "$PROGRAMS/hello.openmpi"
# shellcheck disable=SC2016
try 'bad PMI message' glaunch -O -n2 bash -c 'exec 4<>/dev/tcp/${PMI_PORT/://}; printf "cmd=initack pmiid=$PMI_ID\ncmd=nonsense\n" >&4; sleep 60'
glaunch -O -n2 --mpi=pmi2 "$PROGRAMS/hello.mpich" | sort
glaunch -O -n2 --mpi=pmix "$PROGRAMS/hello.openmpi" | sort
