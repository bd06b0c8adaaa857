#!/usr/bin/env bash
# shellcheck disable=SC2016
# The job's first step leaves nothing of its own with the agents, and one step cannot stall another.
#SBATCH -N1 -n2
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

(umask 000 && ulimit -Sf 10 && ulimit -Sn 40 && FIRST=step glaunch -n1 true)
umask 077
glaunch -n1 -o 'private/%t' head -c 100000 /dev/zero
check 'files follow their own caller' '0 700 600 100000' "$? $(stat -c %a private) $(stat -c '%a %s' private/0)"
check 'and so do tasks' "$(ulimit -f) $(ulimit -n) unset" "$(glaunch -n1 bash -c 'echo $(ulimit -f) $(ulimit -n) ${FIRST-unset}')"
check 'they run under the agent' --glaunch-agent "$(glaunch -n1 sh -c 'tr "\0" "\n" </proc/$PPID/cmdline | tail -n1')"

glaunch -n1 -c1 -t 0:01 sh -c 'echo $$ >pid; exec sleep 600' 2>/dev/null &
await test -s pid
kill -STOP $!
wait -f $!
check '-t while the launcher is stopped' 143 $?
finish
