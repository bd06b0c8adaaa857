#!/usr/bin/env bash
# shellcheck disable=SC2016
# Under Yama an ordinary user gets the stack of a program under a wrapper, and another user gets nothing.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

echo 1 >/proc/sys/kernel/yama/ptrace_scope
as() { setpriv --reuid="$1" --regid="$1" --clear-groups "${@:2}"; }
as 4242 glaunch -n1 -c1 --exact bash -c 'sleep 1000 & echo $!; wait' >/tmp/started &
await has_lines 1 /tmp/started
mentions 'a debugger beside it' 'not permitted' "$(as 4242 eu-stack -p "$(</tmp/started)" 2>&1)"
shows_frames() { as 4242 glaunchctl stacks --timeout 120 | grep -q 'nanosleep *libc'; }
await shows_frames
check 'another user' '[]' "$(as 4243 glaunchctl ranks --json)"
finish
