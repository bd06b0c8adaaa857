#!/bin/bash
# With --as-job an item's command runs once, and its steps have the item's resources for their allocation.
# shellcheck disable=SC2016
export GLAUNCH_CLUSTER=nodes=3,cores=2,gpus=1
mkfifo up over
glaunch -w n1 -n2 -c1 -G1 sh -c '[ $SLURM_PROCID = 1 ] || { echo >up; read -r _ <over; }' &
read -r <up
cat >case.sh <<'CASE'
echo "${PWD##*/}: $SLURM_NTASKS tasks, $SLURM_TASKS_PER_NODE on $SLURM_JOB_NODELIST"
glaunch printenv SLURMD_NODENAME | sort | xargs
glaunch -N2 -n2 sh -c 'echo gpu $CUDA_VISIBLE_DEVICES'
for _ in 1 2 3; do
	glaunch -N2 -n4 sh -c '[ $SLURM_PROCID != 0 ] || { mkdir alone && sleep 0.05 && rmdir alone && echo in turn; }' &
done
wait
glaunch -N3 -n3 true 2>&1 | grep -c 'this item has'
seq 3 | glaunch -Q --each - sh -c 'echo $SLURMD_NODENAME' | grep -c 'n[23]'
CASE
echo wing | glaunch -Q --each - --as-job -N2 -n4 -c1 --gpus-per-node=1 -D 'cases/{}' sh "$PWD/case.sh"
for GLAUNCH_LEASE in never always; do
	export GLAUNCH_LEASE
	echo a | glaunch -Q --each - -c2 sh -c 'glaunch --overlap -N1 -n2 -c1 printenv SLURMD_NODENAME | grep -c $SLURMD_NODENAME'
done
echo >over
wait
glaunchctl steps --json
