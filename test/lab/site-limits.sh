#!/usr/bin/env bash
# shellcheck disable=SC2016,SC2154
# Limits that the site does not propagate are the node's, whatever the job's first step had.
# shellcheck source=test/lab/alike.bash
source "$LAB/alike.bash"

limits() {
  salloc -Q -N2 bash -c '
    show() { $run -l "$@" bash -c "echo \$(ulimit -Sl) \$(ulimit -St) \$(ulimit -Sn)" | sort; }
    (ulimit -S -l 64 -t 600 -n 300; show; show --propagate=MEMLOCK; show --propagate=NONE; show --propagate)
    ulimit -S -l 32 -t 500 -n 400; show'
}
alike 'the limits' 'unlimited 300' limits

priorities() {
  salloc -Q -N2 bash -c 'for nice in 5 9 0; do nice -n $nice $run nice 2>$run.$nice; done | xargs'
}
alike 'the nice values' '5 5 9 9 0 0' priorities
check 'the step that agents at 5 cannot run' glaunch.0 "$(grep -l 'handing this step' glaunch.[059])"
finish
