#!/usr/bin/env bash
# shellcheck disable=SC2016
# --report on this machine's own CPUs.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

report() { glaunch --report "$@" 2>&1; }
findings() { report "$@" | sed -n 's/^glaunch: finding: \([^:]*\):.*/\1/p'; }
one=(-n1 -c1 --exact --cpu-bind=threads)
two=(-n2 -c1 --exact --cpu-bind=threads)

crowded=$(OMP_NUM_THREADS=4 report "${one[@]}" ./threads 2)
mentions 'four threads on one CPU' 'ran 4 busy threads on 1 CPU' "$crowded"
mentions 'its remedy' '(-c 4)' "$crowded"
check 'a healthy run' '' "$(findings "${one[@]}" ./threads 2)"
check 'a short run' '' "$(findings "${two[@]}" true)"
check 'a rank that works alone' 'one rank did most of the work' \
  "$(findings "${two[@]}" bash -c '((SLURM_PROCID == 0)) || { ulimit -St 1; trap "exit 0" XCPU; while :; do :; done; }')"
check 'a rank that moves' 'a rank left its binding' "$(findings "${one[@]}" taskset -c "$(awk '/^Cpus_allowed_list/ {print $2}' /proc/self/status)" ./threads 2)"
check 'idle cores' 'cores stayed idle' "$(GLAUNCH_CLUSTER=cores=4 findings -n1 -c4 ./threads 2)"

failure=$(GLAUNCH_CLUSTER=nodes=2,cores=2 report -K -n4 bash -c '((SLURM_PROCID == 2)) && exit 3; exec sleep 100')
mentions 'the first failure' 'failed first: rank 2 on n2' "$failure"
mentions 'the others' 'killed as the step was ended: 3 ranks (0-1,3)' "$failure"

export GLAUNCH_CLUSTER=nodes=2,cores=2
large='((SLURM_PROCID != 3)) || dd if=/dev/zero of=/dev/null bs=200M count=1 status=none'
mentions 'the largest rank' 'M (rank 3 on n2)' "$(report -n4 bash -c "$large" | grep 'peak memory')"
check 'the history' '3 n2 true' \
  "$(glaunchctl history --json | jq -r 'last | .largest_rank, .largest_rank_node, .summed_peak_memory_kb >= .peak_memory_kb and .peak_memory_kb > 200000' | xargs)"
finish
