#!/usr/bin/env bash
# Runs in a Slurm job of three nodes, where srun is glaunch.
steps() { glaunch -N1 -n1 printenv SLURM_STEP_ID; }

before=$(steps)
mpiexec.hydra -n 3 -ppn 1 "$PROGRAMS/layout.mpich"
mpirun.openmpi --allow-run-as-root -n 3 --map-by node "$PROGRAMS/layout.openmpi"
echo "$(($(steps) - before - 1)) steps went through glaunch"
