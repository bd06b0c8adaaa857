# shellcheck shell=bash disable=SC2016
# Compares glaunch with srun on nodes that slurm.conf describes in its own way.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

# seen LAUNCHER OPTION...: what each task gets.
seen() {
  "$@" -l sh -c 'echo "$(sed -n "s/^Cpus_allowed_list:\t//p" /proc/self/status) cpus=$SLURM_CPUS_ON_NODE gpus=$CUDA_VISIBLE_DEVICES" \
    "nics=$SLURM_STEP_NICS/$OMPI_MCA_btl_openib_if_include shards=$SLURM_SHARDS_ON_NODE mps=$CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"' 2>&1 | sort
}

# same OPTIONS...: each word is one step's options. A step that glaunch hands over says so, and so differs.
same() {
  local options want
  for options; do
    read -ra words <<<"$options"
    want=$(seen srun "${words[@]}")
    mentions "srun $options runs" ' cpus=' "$want"
    check "$JOB: $options" "$want" "$(seen glaunch "${words[@]}")"
  done
}

# both_refuse OPTION...
both_refuse() {
  check "$JOB: $*" '1 1' "$(srun -I2 "$@" true 2>/dev/null; echo -n "$? "; glaunch "$@" true 2>/dev/null; echo $?)"
}

# rehearsed OPTION...: a rehearsal on the job's cluster file plans the step as the job does.
rehearsed() {
  local plan
  glaunchctl topology --json >cluster.json
  plan=$(glaunch --dry-run=json "$@" true)
  mentions "$JOB: a plan for $*" '"tasks"' "$plan"
  check "$JOB: rehearsing $*" "$plan" "$(GLAUNCH_CLUSTER=cluster.json glaunch --dry-run=json "$@" true)"
}

# in_job SBATCH_OPTION... <script
in_job() {
  { echo '#!/usr/bin/env bash'; echo 'source "$LAB/node-lib.sh"'; cat; echo 'echo checked'; } >job
  check "sbatch $*" checked "$(JOB="$*" submit "$@" job)"
}
