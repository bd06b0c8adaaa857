#!/usr/bin/env bash
#SBATCH -N2 --exclusive
# mpi4py's pool of workers fills the job, and a killed launcher leaves no spawned rank.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"
export OMPI_MCA_osc=^ucx
room=$(glaunch -c1 --hint=nomultithread echo | wc -l)
pool=(glaunch -N1 -n1 -c1 --hint=nomultithread /usr/bin/python3 "$BIN/mpi/sources/pool.py")
check 'the pool' "universe=$room workers=$((room - 1)) nodes=$((room > 2 ? 2 : 1)) sum=328350" "$("${pool[@]}")"

mkfifo pipe
glaunch -N1 -n1 -c1 -w n1 "$BIN/mpi/spawn.openmpi" do=hang host=n2 1 >pipe &
grep -q hanging pipe
kill -KILL $!
check 'after a killed launcher' '' "$(glaunch -Q -N2 -n2 pgrep -x spawn.openmpi 2>/dev/null)"
finish
