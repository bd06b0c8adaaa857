#!/usr/bin/env bash
# shellcheck disable=SC2016,SC2154
# A task's whole environment is srun's, at a site with plugins, a prolog, ports and two vendors' GPU variables.
#SBATCH -N2 -n4 --gres=gpu:2
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

# What may differ, and why.
explained=(
  'GLAUNCH_.*|PMI.*|SLURM_PMI.*|MPIR_CVAR_PMI.*|BASH_FUNC_sbatch.*|SLURM_SRUN_COMM_.*' # the way to the process manager
  'SLURM_STEP_LAUNCHER_PORT|SRUN_DEBUG|SLURMD_DEBUG|SLURMD_TRES_.*|SLURM_UMASK|SLURM_RLIMIT_.*|SLURM_PRIO_PROCESS' # srun's messages to its daemon
  'SLURM_STEP_?ID|SLURM_TASK_PID|_' # each step's own
  'SLURM_OOM_KILL_STEP|SLURM_TRES_BIND|SLURM_TRES_PER_TASK|SLURM_GPUS_PER_TASK' # set as the newest srun sets them
  'SLURM_JOB_CPUS_PER_NODE_PACK_GROUP_0' # an old name, which 22.05 sets in any job
  'TMPDIR' # srun gives its default only to a node's first task
  'CUDA_DEVICE_ORDER' # has CUDA count as Slurm does
)
export CUDA_VISIBLE_DEVICES=mine ZE_AFFINITY_MASK=mine HIP_VISIBLE_DEVICES=mine PLUGIN_NODE=mine PLUGIN_PATH=mine
environment() {
  "$1" -l "${@:2}" /usr/bin/env -u 'BASH_FUNC_sbatch%%' 2>&1 | grep -Ev "^[0-9]: ($(IFS='|' && echo "${explained[*]}"))=" |
    sed -E 's/(RESV_PORTS)=.+/\1/' | sort
}
real=$(command -v srun)

TOKEN=hunter2 glaunch -N1 -n1 --export=NONE /bin/true
check "the first step's secret" 0 "$(glaunch -N1 -n1 -w n2 sh -c 'grep -ac TOKEN=hunter[2] /proc/$PPID/environ || true')"
for options in '' --export=NONE --export=HOME,PLUGIN_DEFAULT=own --export=ALL,NEW=1 --gres=none --gpus-per-task=1; do
  environment "$real" ${options:+"$options"} >theirs
  environment "$BIN/srun-link/srun" ${options:+"$options"} >ours
  mentions "srun $options" '3: PLUGIN_NODE=n2' "$(<theirs)"
  check "srun $options" '' "$(diff theirs ours)"
done
finish
