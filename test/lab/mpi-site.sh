#!/usr/bin/env bash
#SBATCH -N2 -n2
# The site's own offer, the notice under the name srun, and Slurm's PMI-1 library.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"
hello=$BIN/mpi/hello.mpich stand_in=$BIN/srun-link/srun
alone='rank 0 of 1 rank 0 of 1' joined='rank 0 of 2 rank 1 of 2'
names() { grep -Eo '^PMI_(FD|PORT|RANK|SIZE|JOBID)|^PMIX_RANK' | words; }

for flag in '' --mpi=pmi2; do
  check "site ${flag:-default}" "$(srun $flag "$hello" | words)" "$(GLAUNCH_MPI=site "$stand_in" $flag "$hello" 2>&1 | words)"
  check "its variables" "$(srun $flag env | names)" "$(GLAUNCH_MPI=site glaunch $flag env | names)"
done
check 'GLAUNCH_MPI=none' "$alone" "$(GLAUNCH_MPI=none glaunch "$hello" | words)"
mentions 'a bad value' 'GLAUNCH_MPI is "sight"' "$(GLAUNCH_MPI=sight glaunch true 2>&1)"

check 'joined under the name srun' "$joined" "$("$stand_in" "$hello" 2>said | words)"
check 'one line' 1 "$(wc -l <said)"
mentions 'the flags' '--mpi=pmi2 for one job, or --mpi=none' "$(<said)"
check 'no line otherwise' '' "$({ "$stand_in" true; "$stand_in" -N1 -n1 "$hello"; "$stand_in" --mpi=pmi2 "$hello"; glaunch "$hello"; } 2>&1 >/dev/null)"

check "Intel's recipe" 'first second' "$(I_MPI_PMI_LIBRARY=/usr/lib/libpmi.so glaunch "$BIN/mpi/slurm-pmi1" 2>said | words)"
mentions 'is handed over' 'handing this step' "$(<said)"
for flag in '' --mpi=none; do
  said=$(glaunch $flag "$BIN/mpi/slurm-pmi1" 2>&1)
  check 'the library unannounced' 1 $?
  mentions 'is refused by name' "Slurm's PMI-1 library" "$said"
done
finish
