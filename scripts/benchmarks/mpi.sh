#!/usr/bin/env bash
# The batch script for two-rank MPI programs.
set -euo pipefail
# shellcheck source=scripts/benchmarks/measure.sh
source benchmarks/measure.sh
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

compare 'Two MPICH ranks' 10 2 'glaunch -n2 ./hello-mpich' Hydra 'mpiexec.hydra -launcher fork -n 2 ./hello-mpich' 'at least 1' \
  srun 'srun -n2 --mpi=pmi2 ./hello-mpich' 'at least 1'
compare 'Two Open MPI ranks' 10 2 'glaunch -n2 ./hello-openmpi' mpirun 'mpirun.openmpi -n 2 ./hello-openmpi' 'at least 1' \
  srun 'srun -n2 --mpi=pmix ./hello-openmpi' 'at least 1'
