#!/usr/bin/env bash
#SBATCH -N2 -n2
# The site's own offer, mpiexec's, salloc's shell, and Slurm's PMI-1 library.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"
hello=$BIN/mpi/hello.mpich stand_in=$BIN/srun-link/srun
alone='rank 0 of 1 rank 0 of 1' joined='rank 0 of 2 rank 1 of 2'
names() { grep -Eo '^PMI_(FD|PORT|RANK|SIZE|JOBID)|^PMIX_RANK' | words; }

for flag in '' --mpi=pmi2; do
  check "site ${flag:-default}" "$(srun $flag "$hello" | words)" "$("$stand_in" $flag "$hello" 2>&1 | words)"
  check "its variables" "$(srun $flag env | names)" "$(GLAUNCH_MPI=site glaunch $flag env | names)"
done
check 'GLAUNCH_MPI=none' "$alone" "$(GLAUNCH_MPI=none glaunch "$hello" | words)"
mentions 'a bad value' 'GLAUNCH_MPI is "sight"' "$(GLAUNCH_MPI=sight glaunch true 2>&1)"

check 'joined under the name srun' "$joined" "$(GLAUNCH_MPI=all "$stand_in" "$hello" | words)"
for setting in GLAUNCH_MPI=site SLURM_MPI_TYPE=pmix SLURM_EXPORT_ENV=NONE; do
  check "mpiexec with $setting" "$joined" "$(env $setting glaunch-mpiexec -host n1.lab.example,n2 "$hello" | words)"
done
mentions 'mpiexec for an srun that would not join' 'SLURM_MPI_TYPE' "$(GLAUNCH_HANDOVER=always glaunch-mpiexec -n 2 "$hello" 2>&1)"
check "the user's SLURM_MPI_TYPE" "$alone" "$(SLURM_MPI_TYPE=none glaunch "$hello" | words)"
check "Slurm's" "$joined" "$(srun -N1 -n1 --overlap glaunch -N2 -n2 --overlap "$hello" | words)"
check 'a site that asks for munge' "$joined" "$(PMIX_MCA_psec=munge glaunch "$BIN/mpi/hello.openmpi" | words)"

check "Intel's recipe" 'first second' "$(I_MPI_PMI_LIBRARY=/usr/lib/libpmi.so glaunch "$BIN/mpi/slurm-pmi1" 2>said | words)"
mentions 'is handed over' 'handing this step' "$(<said)"
for flag in '' --mpi=none; do
  said=$(glaunch $flag "$BIN/mpi/slurm-pmi1" 2>&1)
  check 'the library unannounced' 1 $?
  mentions 'is refused by name' "Slurm's PMI-1 library" "$said"
done
finish
