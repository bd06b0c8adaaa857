#!/usr/bin/env bash
# shellcheck disable=SC2016
# Streams cross nodes intact, and a blocked one holds up nothing else.
#SBATCH -N2 --ntasks-per-node=1
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

head -c 20000000 /dev/urandom >data
sum=$(cksum <data)
check 'input' "$sum $sum" "$(glaunch cksum <data | words)"
check 'output' "$sum" "$(glaunch -N1 -n1 -w n2 cat data | cksum)"
check 'unread input' 'n1 n2' "$(yes | glaunch hostname | words)"
mentions 'a terminal' /dev/pts/ "$(script -qec 'glaunch -N1 -n1 -w n2 --pty tty' /dev/null)"

mkfifo unread
exec 3<>unread
glaunch bash -c 'trap "echo >>signalled; exit" USR1; yes & echo >>ready; wait' <data >unread &
await has_lines 2 ready
kill -USR1 $!
await has_lines 2 signalled
kill -KILL $!
await nothing_booked
finish
