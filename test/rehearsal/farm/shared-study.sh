#!/bin/bash
# A second job joins a study, takes over from a killed one, and leaves one whole log and output. glaunchctl shows it meanwhile.
# shellcheck disable=SC2016,SC1083
export GLAUNCH_CLUSTER=cores=1
printf '%s\n' name,note,status a,=1+1,x b,-2,x c,secret,x d,,x >runs.csv
chmod 600 runs.csv
mkfifo reached
farm=(glaunch -c1 --table runs.csv --joblog log --resume -o results bash -c '
	if [[ {name} == "$STALL" ]]; then echo >reached; exec sleep 600; fi; echo {name}; [[ {name} != c ]]')

STALL=b GLAUNCH_STATE_DIR=$PWD/first "${farm[@]}" &
first=$!
read -r <reached
GLAUNCH_STATE_DIR=$PWD/second "${farm[@]}" 2>errors &
until glaunchctl farm log | grep -q '2 done, 1 running, 1 failed'; do sleep 0.05; done
glaunchctl farm log | grep -e items -e 'at work'
kill -KILL $first
wait $!
echo "status $?: $(grep items: errors)"
sort results | xargs
tail -n +3 log | cut -f 1,6,12 | sort
glaunchctl farm --csv log | cut -d , -f 1-6
glaunchctl farm log --failed | awk '{print $1, $2, $NF}'
glaunchctl farm --failed --json log | grep -e '"line"' -e '"state"'
stat -c %a log
! grep secret log errors
