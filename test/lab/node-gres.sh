#!/usr/bin/env bash
# A step sees the shards and NICs that srun's would, and goes to srun if it asks for a part of them.
# shellcheck source=test/lab/node-lib.sh
source "$LAB/node-lib.sh"

in_job -N2 --gres=shard:2 <<'JOB'
same -n2 --gres=none
mentions 'a part of the shards' 'handing this step' "$(seen glaunch --gres=shard:1)"
JOB
in_job -N2 --exclusive --gres=gpu:volta:2,nic:1 <<<'same -n2 --gres=gpu:volta:2 --gres=none'
in_job -N1 --gpus=1 --gres=nic:1 <<<'same -n1'
check 'under salloc' "$(salloc -Q --gres=shard:2,nic:1 bash -c "$(declare -f seen); seen srun")" \
  "$(salloc -Q --gres=shard:2,nic:1 bash -c "$(declare -f seen); seen glaunch")"
if [[ $RELEASE != 22.05 ]]; then
  in_job -N1 -n2 --tres-per-task=gres/nic:1 <<'JOB'
check 'a NIC for each task' 'mlx4_8 mlx4_9' "$(glaunch printenv SLURM_STEP_NICS 2>said | words)"
mentions 'the reason' nic "$(<said)"
JOB
fi
finish
