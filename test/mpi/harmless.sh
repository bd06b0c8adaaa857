#!/usr/bin/env bash
# usage: harmless.sh LIBRARY. Scripts that work under srun, or that follow the manual, are not broken by the offer.
# shellcheck disable=SC2016
export hello=$PROGRAMS/hello.$1 mishap=$PROGRAMS/mishap.$1
tally() { tr -d '\r' | grep -o 'rank [0-9] of [0-9]\|still here\|^log$' | sort | uniq -c | xargs; }

echo 'behind subprocess'
glaunch -O -n2 python3 -c '
import os, subprocess
subprocess.run([os.environ["hello"], "results"])'
sort results | uniq -c | xargs

echo "in turn, beside a script's own descriptor 3"
glaunch -O -n2 sh -c 'exec 3>log$PMI_RANK; "$hello" && "$hello" && echo log >&3' | tally
cat log0 log1

echo 'one task, at once and after an abort'
glaunch -n1 sh -c '"$hello" & "$hello" & wait; "$mishap" abort; "$mishap" die; "$hello"' | tally

in_terminal() { python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' "$@" </dev/null; }
echo 'a shell in a terminal'
echo '"$hello"; SLURM_NTASKS=1 "$mishap" abort; echo still here; exit' >typed
for tasks in 1 2; do in_terminal glaunch -O -n$tasks --pty bash --rcfile typed | tally; done

echo 'an MPI program in a terminal'
in_terminal glaunch -O -n2 --pty "$hello" terminal
tally <terminal
