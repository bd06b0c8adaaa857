#!/usr/bin/env bash
# shellcheck disable=SC2016
# A job of two components.
#SBATCH -N1
#SBATCH hetjob
#SBATCH -N2
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

for options in '' '--het-group=1' '--het-group=0,1' '-n1 : -n2'; do
  # shellcheck disable=SC2086
  check "srun $options" "$(srun --mpi=none -l $options hostname | words)" "$(glaunch -l $options hostname | words)"
done
finish
