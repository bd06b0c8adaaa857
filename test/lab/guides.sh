#!/usr/bin/env bash
# shellcheck disable=SC2016
# Submits the script of each guide, with stand-ins for the user's programs. Only sbatch's options shrink a job to the lab.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

prefix=$WORK/installed
mkdir tools
export PATH=$WORK/tools:$prefix/bin:$PATH

# block LANGUAGE prints the guide's first block in that language.
block() { awk -v start='```'"$1" '$0 == start { inside = 1; next } inside && $0 == "```" { exit } inside' "$page"; }

# guide NAME enters a new folder, which has the guide's script as job.sh.
guide() {
  page=$prefix/share/doc/glaunch/docs/$1.md
  mkdir "$WORK/$1" && cd "$WORK/$1" || exit
  block bash >job.sh
}

# program FILE writes a bash script from standard input.
program() { { echo '#!/bin/bash' && cat; } >"$1" && chmod +x "$1"; }

# job STATUS SBATCH_ARGUMENTS... runs a job to its end, and leaves its output in $said.
job() {
  local id
  id=$(sbatch --parsable -o job.out "${@:2}")
  patience=180 await queue_is_empty
  said=$(<job.out)
  check "the status of ${page##*/}, which said: $said" " ExitCode=$1:0" "$(scontrol show job "$id" | grep -o ' ExitCode=[0-9:]*')"
}

program tools/python <<<'exec bash "$@"'
program tools/mpicc <<<'exec mpicc.mpich "$@"'
program tools/nvidia-smi <<<'[[ -e broken-$(hostname) ]] || seq 8'

guide replace-srun
mkdir data && touch data/{a,b,c,d,e,f}
program model <<<'echo "$SLURM_PROCID:$(hostname)" >>ranks'
program fit <<<'echo "${1#data/}" >>fitted; [[ ! -s $1 ]] || exit 3'
job 0 job.sh
check 'the ranks' '0:n1 1:n1 2:n2 3:n2' "$(words <ranks)"
check 'each input once' 'a b c d e f' "$(words <fitted)"
echo bad >data/b
job 3 job.sh

guide long-runs
block sh >gpus-ok && chmod +x gpus-ok
cat >train.py <<'SH'
echo "$RANK/$WORLD_SIZE:$(hostname):$MASTER_ADDR" >>"try-$GLAUNCH_TRY"
[[ -e checkpoint && $GLAUNCH_TRY = 2 ]] && exit
[[ $RANK = 3 ]] || exec sleep 600
touch checkpoint "broken-$(hostname)"
exit 1
SH
job 0 --nodes=3 --ntasks-per-node=2 --gpus-per-node=2 job.sh
check 'the spare has the ranks of the broken node' '0/4:n1:n1 1/4:n1:n1 2/4:n3:n1 3/4:n3:n1' "$(words <try-2)"
mentions 'the retry' 'n3 replaces n2' "$said"

guide containers
mkdir -p train.sqsh/{usr,proc,dev,var,in-image}
ln -s usr/{bin,lib,lib64} train.sqsh
printf '%s\n' a 'b c' >shards.txt
echo '[[ -d /in-image ]] && echo "[$1]" >>prepared' >prepare.py
echo '[[ -d /in-image ]] && echo "$RANK/$WORLD_SIZE:$MASTER_ADDR" >>trained' >train.py
job 0 --nodes=2 --ntasks-per-node=2 --gres=gpu:2 job.sh
check 'the shards' '[a] [b c]' "$(words <prepared)"
check 'the training' '0/4:n1 1/4:n1 2/4:n1 3/4:n1' "$(words <trained)"
mentions 'its report' '4 ranks on n[1-2]' "$said"

guide many-cases
block csv >runs.csv
touch coarse.in fine.in
program solve <<<'[[ -e $1.in ]] && echo "$*" && echo "$1" >>solved'
job 1 job.sh
mentions 'the first job' '3 items: 2 done, 0 running, 1 failed' "$said"
touch medium.in
job 0 job.sh
check 'each rank of each case succeeded once' 'coarse fine fine medium' "$(words <solved)"
check "a case's output" 'medium --step 0.05' "$(<out/medium.txt)"

guide mpi-and-ctest
block cmake >CMakeLists.txt
cat >solver.c <<'C'
#include <glob.h>
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
// A test passes only if the ranks of both tests run at the same time.
int main(int argc, char **argv) {
  int rank, size;
  char name[99];
  glob_t met;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  sprintf(name, "%s-%d-of-%d", argc > 1 ? argv[1] : "run", rank, size);
  fclose(fopen(name, "w"));
  alarm(90);
  while (argc > 1 && (glob("*-of-2", 0, NULL, &met) || met.gl_pathc < 4)) usleep(50000);
  return MPI_Finalize();
}
C
job 0 job.sh
check 'the tests met' 'heat-0-of-2 heat-1-of-2 wave-0-of-2 wave-1-of-2' "$(cd build && echo *-of-*)"
check 'one MPI job' 'run-0-of-4 run-1-of-4 run-2-of-4 run-3-of-4' "$(echo *-of-*)"

guide inside-a-step
program model <<<'[[ $SLURM_PROCID = 2 ]] || exit 0; echo "error: no mesh" >&2; exit 5'
job 5 job.sh
mentions 'a failure' 'failed first: rank 2 on n2' "$said"
mentions 'the report' '4 ranks on n[1-2]' "$said"
mkfifo input
program model <<<'[[ $SLURM_PROCID = 2 ]] && exec cat input; exec sleep 600'
job 124 job.sh 0:03
mentions 'a hang' 'rank 2 on n2: cat,' "$(grep 'look here first' job.out)"
mentions 'the timeline' '</svg>' "$(<timeline.svg)"

guide install
job 0 job.sh "$prefix"
mentions 'the comparison' agrees "$said"
mentions "sacct has glaunch's step" 'probe|COMPLETED' "$said"
finish
