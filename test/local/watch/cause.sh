#!/usr/bin/env bash
# shellcheck disable=SC2016
# A failed step names its first cause. The ranks take turns through files, so the order of events is certain.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"
export GLAUNCH_CLUSTER=nodes=2,cores=2
ulimit -c 0

said() { glaunch "$@" 2>&1 >/dev/null | grep '^glaunch: ' | grep -v '^glaunch: \(error\|Terminating\)'; }
failure() { glaunchctl history --json | jq -c "last.failure | $1"; }
victim='until [[ -e closed ]]; do sleep 0.05; done; echo "IOError: link $$ is down" >&2; echo >>failed; exit 1'
thrower='printf "KeyError: \e[2J 7\n" >&2; sleep 0.2; touch closed; until [[ -e failed && $(wc -l <failed) == 3 ]]; do sleep 0.05; done; sleep 0.2; exit 2'

got=$(said -n4 -o out.%t -e err.%t bash -c "echo 'UserWarning: cannot load it' >&2; if ((SLURM_PROCID == 2)); then $thrower; else $victim; fi")
mentions 'the rank that exits last' 'failed first: rank 2 on n2' "$got"
mentions 'its words, as text' '| KeyError: \x1b[2J 7' "$got"
mentions 'the others' '3 others followed; failed later: 3 ranks (0-1,3)' "$got"
check 'the history' '[2,2,"n2","exited with status 2",["KeyError: \u001b[2J 7"]]' "$(failure '[.rank, .task, .node, .cause, .lines]')"

mentions 'all alike' 'all 4 ranks failed alike' "$(said -n4 bash -c 'echo "error: no input for rank $SLURM_PROCID"; exit 1')"
check 'blame nobody' '[null,""]' "$(failure '[.rank, .node]')"
check '-Q' '' "$(said -Q -K -n4 bash -c '((SLURM_PROCID == 1)) && kill -SEGV $$; exec sleep 100')"
check 'which the history still has' '[1,"killed by signal 11 (Segmentation fault)"]' "$(failure '[.rank, .cause]')"
check 'one task' '' "$(said -n1 false)"
check 'a healthy step' ' null' "$(said -n4 true) $(failure .)"
check 'a cancelled step' ' null' "$(said -n2 bash -c '((SLURM_PROCID == 0)) || kill $PPID; exec sleep 100') $(failure .)"
mentions 'a stall' 'failed first: rank 3 on n2: stalled' \
  "$(said -n4 --stall=0:01,match=ready,first=1 bash -c 'echo >>up; ((SLURM_PROCID == 3)) || exec sleep 100
    until [[ $(wc -l <up) == 4 ]]; do sleep 0.05; done; echo ready; exec ./threads 100')"

# A launcher that, like torchrun, ends its other worker and exits with 1. Worker 3 is killed once glaunch watches it.
cat >launcher.py <<'PYTHON'
import os, subprocess, sys, time
task = int(os.environ["SLURM_PROCID"])
workers = [subprocess.Popen(["bash", "-c", sys.argv[1]], env={**os.environ, "RANK": str(2 * task + local)}) for local in (0, 1)]
while all(worker.poll() is None for worker in workers):
    time.sleep(0.1)
for worker in workers:
    worker.terminate()
open("closed", "w").close()
sys.exit("LaunchError: a worker failed")
PYTHON
rm closed
watched='until grep -qsx "Pid:.$$" /proc/$(ps -o ppid= -p $PPID | xargs)/fdinfo/*; do sleep 0.05; done'
got=$(said -N2 -n2 python3 launcher.py "$watched; ((RANK == 3)) && kill -KILL \$\$; ((RANK == 2)) && exec sleep 100; $victim")
mentions 'a worker' 'failed first: rank 3 on n2 (in task 1)' "$got"
mentions 'its end' 'killed by signal 9' "$got"
finish
