#!/usr/bin/env bash
# The batch script of `make soak`: STEPS mixed steps from several workers at once.
# The first half runs in calm, and the second while storm.sh breaks things. Whoever sees a fault adds a line to the file "faults".
# shellcheck disable=SC2016 # the tasks expand their own variables
set -u
steps=$1 workers=8 farm_items=20
ulimit -Sn 64
export GLAUNCH_NODE_TIMEOUT=20
mkdir cpus ran
: >faults
: >excused

# A task locks each of its CPUs, and its children inherit the locks. Finding one taken is a double booking.
holding='for cpu in $(seq "${GLAUNCH_CPUS%%[-,]*}" "${GLAUNCH_CPUS##*[-,]}"); do
  exec {lock}>"cpus/$SLURMD_NODENAME.$cpu"
  flock -n -E 75 $lock
  [ $? != 75 ] || echo "$SLURMD_NODENAME: CPU $cpu was booked twice" >>faults
done;'

# In a storm a step may fail if its own tasks were hit, or if it needs a node that has been silent for too long.
excuses='tasks? [-0-9,]*: (Terminated|User defined signal 1|Exited with exit code 1(43|38))|STEP [0-9.]* ON n. CANCELLED AT|the tasks on n. are lost|has not answered'

expect() {
  if [[ $3 == "$2" ]]; then
    return
  elif [[ -e stormy && $3 =~ $excuses ]] && [[ -e losing || $3 != *'has not answered'* ]]; then
    echo >>excused
  else
    echo "$1: got '${3:0:600}', want '$2'" >>faults
  fi
}

# Its task leaves a mark, which a second run would find. Status 0 must go with the mark.
one_cpu() {
  local mark=ran/$seed.$count said
  if said=$(glaunch -Q -n1 -c1 bash -c "$holding mkdir $mark || echo '$mark twice' >>faults; echo ran" 2>&1) && [[ ! -d $mark ]]; then
    echo "status 0 without $mark" >>faults
  fi
  expect 'one CPU' ran "$said"
}

whole_node() { expect 'whole node' ran "$(glaunch -Q -N1 -n1 bash -c "$holding echo ran" 2>&1)"; }

across_nodes() { expect 'three nodes' 'n1 n2 n3' "$(glaunch -Q -N3 -n3 -c1 bash -c "$holding"'echo $SLURMD_NODENAME' 2>&1 | sort | xargs)"; }

overlapping() { expect 'overlap with input' 'fed fed' "$(echo fed | glaunch -Q --overlap -n2 cat 2>&1 | xargs)"; }

failing() {
  local said
  said=$(glaunch -n2 -c1 -K sh -c '[ $SLURM_PROCID = 1 ] && exit 7; exec sleep 599' 2>&1)
  (($? == 7)) || expect '-K' 'status 7' "$said"
}

slow_reader() { expect 'slow reader' 60000 "$(glaunch -Q -n2 -c1 -l seq 30000 2>&1 | { sleep 0.03; awk '/^[01]: [0-9]+$/ {n++; next} {print} END {print n}'; })"; }

nested() { expect nested inner "$(glaunch -Q -n1 -c1 glaunch -Q --overlap -n1 echo inner 2>&1)"; }

# The signal can find the step starting, waiting or running.
interrupted() {
  glaunch -Q -n$((RANDOM % 2 + 1)) -c1 bash -c "$holding setsid sleep 599 & wait" 2>/dev/null &
  until [[ $(readlink /proc/$!/exe) == *glaunch ]]; do :; done
  sleep "0.0$((RANDOM % 10))"
  kill "-$1" $!
  wait $! 2>/dev/null
}

killed() { interrupted KILL; }

terminated() { interrupted TERM; }

# A farm that the job's SIGTERM has stopped is resumed. Its retries make up for the items that were hit.
farm() {
  local log=log.$BASHPID said status
  rm -f "$log"
  while
    said=$(seq "$farm_items" | glaunch -n1 -c1 --each - --retries 3 --joblog "$log" --resume bash -c "$holding" 2>&1)
    status=$?
    ((status == 143))
  do :; done
  ((status == 0)) || echo "farm: status $status: ${said:0:600}" >>faults
  ((count += farm_items - 1))
}

worker() {
  local kinds=(one_cpu one_cpu one_cpu one_cpu whole_node across_nodes overlapping overlapping failing slow_reader nested killed terminated)
  RANDOM=$1
  for ((count = 0; count < steps / workers / 2; count++)); do
    if ((RANDOM % 100)); then "${kinds[RANDOM % ${#kinds[@]}]}"; else farm; fi
  done
}

run_workers() {
  for ((seed = $1; seed < $1 + workers; seed++)); do worker $seed </dev/null & done
  wait
}

# What the job's long-lived processes hold, and the files in its state folders but the looking step's own.
footprint() {
  glaunch -N3 -n3 true
  sleep 1
  echo "descriptors: $(pgrep -u "$UID" -f -- '--glaunch-(agent|coordinator)' | while read -r pid; do ls "/proc/$pid/fd" 2>/dev/null; done | wc -l)"
  glaunch -N3 -n3 sh -c 'echo $SLURMD_NODENAME $(find /tmp/glaunch* /dev/shm -mindepth 1 ! -name waiting ! -name signal-$SLURM_STEP_ID -printf "%f\n" | sort)' | sort | xargs
}

before=$(footprint)
run_workers 1
expect 'descriptors and files' "$before" "$(footprint)"
touch stormy
run_workers 101
rm stormy
until [[ -e calm ]] && glaunch -N3 -n3 true 2>/dev/null; do sleep 1; done
expect 'leftover processes' '' "$(pgrep -a -u "$UID" -f 'sleep 599|^glaunch -')"
expect 'leftover bookings' '[]' "$(glaunchctl steps --json)"

sort faults | uniq -c | sort -rn | head -n 20
echo "$steps steps in $SECONDS s; $(sort calm | uniq -c | xargs) hit $(wc -l <excused) running steps; $(wc -l <faults) faults"
[[ ! -s faults ]]
