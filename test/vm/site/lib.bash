# shellcheck shell=bash
# What the checks under site-lab have in common, beyond those of any lab.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

# await COMMAND...: everything is emulated, so it waits longer, and each look slows what it waits for.
await() {
  local deadline=$((SECONDS + 300))
  until "$@"; do
    ((SECONDS < deadline)) || { echo "FAILED: never came true: $*"; return 1; }
    sleep 1
  done
}

# start_job SBATCH_OPTIONS... <SCRIPT: the job's id goes into $job, and its output into $job.out.
start_job() {
  # shellcheck disable=SC2016
  job=$({ printf '%s\n' '#!/bin/bash' 'source "$SITE/lib.bash"'; cat; } | sbatch --parsable -o %j.out "$@")
}

job_state() { squeue -h -t all -j "$job" -o %T; }
