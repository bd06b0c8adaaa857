#!/usr/bin/env bash
# shellcheck disable=SC2016
# A step that outgrows its own memory or the job's fails alone: its neighbour and the job go on, also under OOMKillStep.
# Slurm: 22.05 26.05
# shellcheck source=test/vm/site/lib.bash
source "$SITE/lib.bash"

options=(-n2 --mem=150)
[[ $RELEASE == 22.05 ]] || options+=(--oom-kill-step=1)
start_job "${options[@]}" <<'JOB'
mkfifo go
glaunch -n1 --overlap sh -c 'echo $PPID >agent; read -r _ <go' &
await test -s agent
glaunch -n1 --overlap --mem=30 bash -c 'exec tail <(head -c 50M /dev/zero; exec sleep 150) >/dev/null' 2>own.err && echo 'FAILED: it held 50 MB under --mem=30'
mentions "beyond the step's memory" 'out of memory' "$(tr '[:upper:]' '[:lower:]' <own.err)"
glaunch -n1 --overlap sh -c 'exec tail /dev/zero' 2>job.err && echo 'FAILED: it had endless memory'
mentions "beyond the job's memory" 'out of memory' "$(tr '[:upper:]' '[:lower:]' <job.err)"
echo 1<>go
wait $!
check 'the neighbour' 0 $?
check 'the agent' "$(<agent)" "$(glaunch -n1 sh -c 'echo $PPID')"
finish
JOB
await grep -qs 'all checks ran' "$job.out"
await queue_is_empty
check 'the job' COMPLETED "$(job_state)"
cat "$job.out"
