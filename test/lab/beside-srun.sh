#!/usr/bin/env bash
# shellcheck disable=SC2016,SC2154
# Steps keep off what the real srun's steps hold, and take turns at a site's own GRES.
#SBATCH -N1 -n2 --gres=gpu:2,fpga:1
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

task='echo $(grep Cpus_allowed_list /proc/self/status | cut -f2) $CUDA_VISIBLE_DEVICES >$0; until [ -e $1 ]; do sleep .1; done'
one=(-n1 -c1 --exact --gres=gpu:1)
srun "${one[@]}" sh -c "$task" real go &
await test -s real
glaunch "${one[@]}" sh -c "$task" ours real
check "beside srun's step" '0 0 1 1' "$(cat real ours | xargs)"
check "a farm's items" 1 "$(seq 4 | GLAUNCH_LEASE=always glaunch -Q "${one[@]}" --each - sh -c 'echo $CUDA_VISIBLE_DEVICES' {} | sort -u)"
mentions 'a step that needs all' "real srun's step" "$(glaunch -I true 2>&1)"
glaunch -Q sh -c 'test -e go || touch early' &
touch go
wait
check 'and one that waited' '' "$(ls early 2>/dev/null)"

srun -n1 --overlap sh -c "$task" watcher 'done' &
await test -s watcher
check 'an overlapping step holds nothing' $'ran\nran' "$(timeout 40 glaunch echo ran)"
touch ./done
wait

glaunch -n1 --exact sh -c "$task" first free &
await test -s first
mentions "the job's FPGA is taken" 'error' "$(glaunch -n1 --exact -I true 2>&1)"
check 'for those who want it' ran "$(glaunch -n1 --exact --gres=none echo ran)"
touch free
wait
finish
