#!/usr/bin/env bash
# shellcheck disable=SC2016
# The job's first step leaves nothing of its own with the agents, and one step cannot stall another.
#SBATCH -N1 -n2
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

PATH=/nowhere "$(command -v glaunch)" -n1 /bin/true
mkdir first
(cd first && umask 000 && ulimit -Sf 10 && ulimit -Sn 40 && FIRST=step glaunch -n1 true)
rmdir first
umask 077
glaunch -n1 -o 'private/%t' head -c 100000 /dev/zero
check 'files follow their own caller' '0 700 600 100000' "$? $(stat -c %a private) $(stat -c '%a %s' private/0)"
check 'and so do tasks' "$(ulimit -f) $(ulimit -n) unset" "$(glaunch -n1 bash -c 'echo $(ulimit -f) $(ulimit -n) ${FIRST-unset}')"
check 'they run under the agent' --glaunch-agent "$(glaunch -n1 sh -c 'tr "\0" "\n" </proc/$PPID/cmdline | tail -n1')"

check nohup lived "$(nohup glaunch -n1 sh -c 'kill -HUP $$; echo lived' 2>&1)"
mentions 'a directory that is gone' 'runs in /tmp' "$(mkdir gone && cd gone && rmdir ../gone && glaunch -n1 true 2>&1)"
kill -KILL "$(agent_on n1)"
check 'a new agent, though the first directory is gone' 0 "$(glaunch -n1 sh -c 'grep -c glaunch-agent /proc/$PPID/cmdline >/dev/null' 2>&1; echo $?)"

glaunch -n1 -c1 -t 0:01 sh -c 'echo $$ >pid; exec sleep 600' 2>/dev/null &
await test -s pid
kill -STOP $!
wait $!
check '-t while the launcher is stopped' 143 $?
finish
