#!/usr/bin/env bash
set -e
export GLAUNCH_CLUSTER=cores=4
cmake -S "$(dirname "$0")/cmake" -B build -DMPI_C_COMPILER=mpicc.mpich -DMPIEXEC_EXECUTABLE="$(command -v glaunch-mpiexec)" >&2
cmake --build build >&2
cd build
ctest -j2 --output-on-failure | grep -o '.*tests passed'
