#!/usr/bin/env bash
# shellcheck disable=SC2016
# Steps of the real srun count in one sequence with glaunch's, and scancel never guesses between two.
#SBATCH -N2 --exclusive
# shellcheck source=test/lab/stand-ins.bash
source "$LAB/stand-ins.bash"
use_stand_ins
J=$SLURM_JOB_ID
listed() { squeue -s -h -j "$J" -o '%i=%j' | sed "s/^$J.//" | xargs; }

start zero --overlap -N1 -n1
start one --overlap -N1 -n1
start handed --overlap -N1 -n1 --network=x
check "its tasks have the next of glaunch's ids" 2 "$(<handed.id)"
check 'one list' '0=zero 1=one 2=handed batch=batch' "$(listed)"
check 'sstat has it too' "$J.2" "$(sstat -nP -o jobid -j "$J.2")"
mentions 'glaunchctl has it' "Slurm's 1" "$(glaunchctl steps)"
scancel -s USR1 "$J.2" 2>/dev/null
await test -s handed.got
check 'only that step got a signal' handed.got "$(echo ./*.got | tr -d / | cut -c2-)"
scancel "$J.2"
wait $!
check 'its status' 137 $?
scancel -s USR1 "$J.1"
await test -s one.got
start third --overlap -N1 -n1 --network=x --task-prolog=/bin/true -o 'out.%J'
start fourth --overlap -N1 -n1 --network=x --task-prolog=/bin/true -o 'out.%J'
check "files have glaunch's ids, though these tasks keep Slurm's" "out.$J.3 out.$J.4 3" "$(echo out.* "$(<fourth.id)")"
said=$(scancel -s USR1 "$J.3" 2>&1)
check 'an ambiguous id is refused' 1 $?
mentions 'and says so' "$J.3 is ambiguous" "$said"
touch zero.go one.go third.go fourth.go
wait

printf '#!/bin/sh\necho "prolog of $*"\n' >prolog
chmod +x prolog
check "the user's prolog still runs" 'prolog of true' "$(GLAUNCH_HANDOVER=always srun -Q -N1 -n1 -J always --prolog "$PWD/prolog" true)"
echo '0 echo from a file' >roles
check 'so do inherited files' 'from a file' "$(srun -Q -N1 -n1 -J piped --network=x -i none --multi-prog /dev/fd/7 7<roles 2>&1)"
srun -Q -N1 -n1 -c1 --exact -J part --network=x sh -c 'exit 7' 2>/dev/null
start doomed -N1 -n1 --network=x
glaunchctl cancel "$(glaunchctl steps | awk '/doomed/ { print $1 }')"
wait $!
check 'glaunchctl cancel warns it first' TERM "$(<doomed.got)"
start ended -N1 -n1 --network=x
kill -USR1 $!
await test -s ended.got
kill $!
wait $!
check 'the history' 'always=0 doomed=137 ended=137 fourth=3 handed=137 one=3 part=7 piped=0 third=3 zero=3' \
  "$(glaunchctl history --json | python3 -c 'import json, sys; [print(r["name"], r["status"], sep="=") for r in json.load(sys.stdin)]' | words)"
has_all() { [[ $(sacct -nP -j "$J" -o jobname,exitcode | grep -cE '^(part\|7:0|ended\|0:9)$') == 2 ]]; }
await has_all
check 'sacct has each once' 'always batch doomed ended fourth handed handed-over-ids.sh one part piped third zero' "$(sacct -nP -j "$J" -o jobname | words)"
check 'under an id of its own' '' "$(sacct -nP -j "$J" -o jobid | sort | uniq -d)"
finish
