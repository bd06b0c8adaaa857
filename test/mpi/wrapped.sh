#!/usr/bin/env bash
# A rank that crashes behind a wrapper with status 0 leaves nobody waiting for ever.
# shellcheck disable=SC2016
glaunch -O -n2 sh -c '"$0" no-finalize; true' "$PROGRAMS/mishap.mpich"
echo $?
glaunch -O -n2 sh -c '"$0" die; true' "$PROGRAMS/mishap.mpich" 2>errors
echo "$? $(grep -c 'rank 1 ended 10s ago without calling MPI_Finalize' errors)"
