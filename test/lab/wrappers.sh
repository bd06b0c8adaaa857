#!/usr/bin/env bash
# shellcheck disable=SC2016
# A script named srun that ends in glaunch is never taken for the real srun, however it spells the call.
#SBATCH -n1
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

mkdir wrap
export LAUNCHER=$BIN/srun-link/srun
for call in 'exec glaunch --label "$@"' '"$LAUNCHER" -l ${1+"$@"}'; do
  printf '#!/bin/sh\n%s\n' "$call" >wrap/srun
  chmod +x wrap/srun
  check "$call" '0: ran' "$(PATH=$PWD/wrap:$PATH timeout -s KILL 40 srun echo ran)"
  check "$call, handed over" '0: ran' "$(GLAUNCH_HANDOVER=always PATH=$PWD/wrap:$PATH timeout -s KILL 40 srun -Q echo ran)"
done
finish
