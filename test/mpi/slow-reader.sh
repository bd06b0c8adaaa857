#!/usr/bin/env bash
# Rank 0 fills a pipe that is not read until both ranks have been through MPI.
# shellcheck disable=SC2016
mkfifo finished
glaunch -O -n2 bash -c '
  if ((PMI_RANK == 0)); then
    (yes | head -c 20M) &
    until grep -qs pipe_write /proc/"$(pgrep -n -P $! head)"/wchan || ((SECONDS > 2)); do sleep 0.05; done
  fi
  "$0" results && ((PMI_RANK == 1)) && echo >finished
  wait' "$PROGRAMS/hello.mpich" | { read -r <finished && wc -c; }
grep -c 'of 2' results
