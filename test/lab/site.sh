#!/usr/bin/env bash
# shellcheck disable=SC2016
# The site's defaults, and the job's GPUs, memory and features, come from the controller.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

cat >job <<'JOB'
#!/usr/bin/env bash
source "$LAB/lib.sh"
gpus() { "$@" -l sh -c 'echo $CUDA_VISIBLE_DEVICES' | words; }
for options in '' --gres=gpu:4 --gres=gpu:1; do
  check "GPUs with '$options'" "$(gpus srun $options)" "$(gpus glaunch $options)"
done
check 'a nested step sees all GPUs' '0: 0,1,2,3' "$(gpus glaunch -N1 -n1 -c1 --gres=gpu:1 glaunch -N1 -n1 --overlap --gres=gpu:4)"
check 'a feature' yes "$(glaunch -N1 -n1 -C fast echo yes)"
mentions 'a missing feature' slow "$(glaunch -C slow true 2>&1)"
mentions 'too much memory' 300 "$(glaunch --mem=400M true 2>&1)"
check 'TaskPluginParam=None' 1 "$(glaunch -N1 -n"$SLURM_CPUS_ON_NODE" printenv GLAUNCH_CPUS | sort -u | wc -l)"
glaunch -n2 bash -c 'trap "" TERM; ((SLURM_PROCID)) && exit 3; sleep 600' 2>/dev/null
check 'KillOnBadExit and KillWait' '3 1' "$? $((SECONDS < 25))"
check 'the controller is asked once' 4 "$(wc -l <"asked-$SLURM_JOB_ID")"
echo checked
JOB
mkdir spy
printf '#!/bin/sh\necho >>"%s/asked-$SLURM_JOB_ID"\nexec %s "$@"\n' "$PWD" "$(command -v scontrol)" >spy/scontrol
chmod +x spy/scontrol

for nodes in 1 2; do
  check "on $nodes nodes" checked "$(PATH=$PWD/spy:$PATH submit -N$nodes --exclusive --gres=gpu:2 --mem=300M job)"
done
cat >uneven <<'JOB'
#!/usr/bin/env bash
source "$LAB/lib.sh"
gpus() { "$1" sh -c 'echo $SLURMD_NODENAME:$CUDA_VISIBLE_DEVICES' | words; }
check 'GPUs' "$(gpus srun)" "$(gpus glaunch)"
echo checked
JOB
check 'nodes with unequal GPUs' checked "$(submit -N3 -G9 uneven)"
finish
