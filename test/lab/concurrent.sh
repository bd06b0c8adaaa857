#!/usr/bin/env bash
# shellcheck disable=SC2016
# Steps fill the job's nodes at once, and all of them cost Slurm one.
#SBATCH -N3 --ntasks-per-node=2 --threads-per-core=1
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

check 'a dry run before the agents' 6 "$(glaunch --dry-run=json true | grep -o '"rank"' | wc -l)"
check 'which starts none' '' "$(pgrep -f -- --glaunch-)"

# These would shrink or break the agents' step if it inherited them.
for _ in {1..100}; do
  SLURM_CPU_BIND=map_cpu:0 SRUN_CPUS_PER_TASK=1 SLURM_MEM_PER_NODE=1 SLURM_LABELIO=1 \
    glaunch -N1 -n1 --overlap --cpu-bind=none echo ran &
done | grep -c ran >count
check 'a hundred first steps' 100 "$(<count)"

for _ in {1..6}; do
  glaunch -n1 -c1 --exact bash -c 'source "$LAB/lib.sh"; echo "$(hostname):$GLAUNCH_CPUS" >>places; await has_lines 6 places' &
done
wait
check 'six steps at once, on six cores' 6 "$(sort -u places | wc -l)"
check 'two on each node' 'n1 n1 n2 n2 n3 n3' "$(cut -d: -f1 places | words)"

check 'a nested step sees the whole job' 'n1 n2 n3' "$(glaunch -n1 -c1 -w n2 glaunch --overlap -N3 -n3 hostname | words)"
check 'and books in the same ledger' n3 "$(glaunch -N2 -n2 -w n1,n2 sh -c '[ $SLURM_PROCID = 0 ] || glaunch -N1 -n1 hostname')"
mentions 'but cannot wait for its parent' --overlap "$(glaunch -N1 -n1 -w n2 glaunch -N1 -n1 -w n2 true 2>&1)"
mentions 'glaunchctl on another node' 'glaunchctl steps' "$(glaunch -N1 -n1 -w n3 glaunchctl steps)"
glaunch -N1 -n1 -w n3 sh -c 'glaunchctl cancel $SLURM_STEP_ID; exec sleep 600' 2>/dev/null
check 'cancelled from another node' 143 $?

check 'Slurm has seen one step' 1 "$(next_slurm_step)"
check 'and a plain srun is not blocked' 6 "$(srun --immediate=20 hostname | wc -l)"
finish
