#!/usr/bin/env bash
# shellcheck disable=SC2016
# Under GLAUNCH_DEBUG every process of a job writes timed lines, which only the owner can read and which give away nothing.
#SBATCH -N3 --ntasks-per-node=1
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"
umask 000
export GLAUNCH_DEBUG=debug/log TOKEN=canary-inherited

glaunch --export=ALL,OTHER=canary-exported "$LAB/counter" canary-argument &
await has_lines 3 ready
daemons=$(pgrep -f -- '^[^ ]*glaunch --glaunch-(shim|agent|coordinator)')
check 'the coordinator, and a shim and an agent on each node' 7 "$(wc -l <<<"$daemons")"
for pid in $! $daemons; do
  compgen -G "debug/log/*.$pid.*" >/dev/null || echo "FAILED: no log of $(ps -o args= -p "$pid")"
done
kill -USR1 $!
await has_lines 3 usr1
touch go
wait $!
check 'the step' 0 $?
echo canary-item | GLAUNCH_LEASE=always glaunch -Q -N1 -n1 -c1 --each - true
glaunch -N1 -n1 -w n3 sh -c 'kill -KILL $PPID' 2>/dev/null
glaunch true

for event in route booked sent received signal health; do
  grep -qrE "msg=.*$event" debug/log || echo "FAILED: no line about: $event"
done
check 'the folders' '700 700' "$(stat -c %a debug debug/log | xargs)"
check 'the files' 600 "$(stat -c %a debug/log/* | sort -u)"
check 'lines without a time' '' "$(grep -hrvE '^time=[-0-9]{10}T[:0-9]{8}\.[0-9]{6}Z msg=' debug/log)"
check 'values' '' "$(grep -r canary debug/log)"
check 'what could be a key: as text, as numbers or as bytes' '' "$(grep -rE '[[:alnum:]+/_-]{32}|([0-9]+[ ,]){16}|\\x|[^[:print:]]' debug/log)"

mentions 'a folder that cannot be made' GLAUNCH_DEBUG "$(GLAUNCH_DEBUG=go/log glaunch touch ran 2>&1)"
check 'starts no task' '' "$(compgen -G ran)"
finish
