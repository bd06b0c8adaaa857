#!/usr/bin/env bash
# usage: mishaps.sh LIBRARY
for mishap in abort die die-early skip quit fail-late no-finalize; do
  glaunch -O -n2 "$PROGRAMS/mishap.$1" $mishap 2>errors
  echo "$mishap $? $(grep -o 'rank 1 .*\(MPI_Abort with code 42\|calling MPI_[A-Za-z]*\)' errors | grep -o 'MPI_.*')"
done
# A dead rank ends no other here.
glaunch-mpiexec -O -n 2 -disable-auto-cleanup "$PROGRAMS/mishap.$1" die-alone 2>errors
echo "die-alone $?"
