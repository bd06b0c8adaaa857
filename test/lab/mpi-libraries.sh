#!/usr/bin/env bash
#SBATCH -N2 --exclusive
# The MPI libraries of a newer Debian, with its libpmix.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"
for library in mpich openmpi; do
  nodes=2
  [[ $library-$RELEASE != openmpi-26.05 ]] || nodes=1 # Open MPI 6.0 finds no path between the lab's nodes
  for program in hello sessions names spawn; do mpicc.$library "$BIN/mpi/sources/$program.c" -o $program; done
  step=(glaunch -O "-N$nodes")
  check "$library" 'rank 0 of 3 rank 1 of 3 rank 2 of 3' "$("${step[@]}" -n3 ./hello | words)"
  check "$library in one task" 'rank 0 of 1 rank 0 of 1' "$(glaunch -N1 -n1 sh -c './hello & ./hello; wait' | words)"
  check "$library's sessions" '0: all=3 half=2 1: all=3 half=1 2: all=3 half=2' "$("${step[@]}" -n3 ./sessions | words)"
  check "$library's second session" '0: all=3 half=2 1: all=3 half=1 2: all=3 half=2' "$("${step[@]}" -n3 sh -c './sessions twice; exit' | words)"
  keys=(host="n1,n$nodes")
  [[ $library != mpich ]] || keys=(host=n1 program=spawn path="$PWD") # Open MPI keeps the key path to itself
  [[ $library-$RELEASE == mpich-24.11 ]] || # that build cannot spawn
    check "$library spawns" '0/2 /usr 1/2 /usr' "$(glaunch -O -N1 -n1 -c1 -w n1 ./spawn "${keys[@]}" wdir=/usr 2 | cut -d' ' -f1,5 | words)"
  check "$library's names" 'published: found withdrawn: absent' "$("${step[@]}" -n2 ./names | words)"
done
check 'connect and accept' 'published: found received 42' "$("${step[@]}" -n2 ./names connect | words)"
finish
