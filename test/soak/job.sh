#!/usr/bin/env bash
# The batch script of `make soak`: STEPS mixed steps from several workers at once.
# Whoever sees a fault adds a line to the file "faults".
# shellcheck disable=SC2016 # the tasks expand their own variables
set -u
steps=$1 workers=8
ulimit -Sn 64
mkdir cpus
: >faults

# A task locks each of its CPUs, and its children inherit the locks. Finding one taken is a double booking.
holding='for cpu in $(seq "${GLAUNCH_CPUS%%[-,]*}" "${GLAUNCH_CPUS##*[-,]}"); do
  exec {lock}>"cpus/$SLURMD_NODENAME.$cpu"
  flock -n $lock || echo "$SLURMD_NODENAME: CPU $cpu was booked twice" >>faults
done;'

expect() { [[ $3 == "$2" ]] || echo "$1: got '${3:0:600}', want '$2'" >>faults; }

one_cpu() { expect 'one CPU' ran "$(glaunch -Q -n1 -c1 bash -c "$holding echo ran" 2>&1)"; }

whole_node() { expect 'whole node' ran "$(glaunch -Q -N1 -n1 bash -c "$holding echo ran" 2>&1)"; }

across_nodes() { expect 'three nodes' 'n1 n2 n3' "$(glaunch -Q -N3 -n3 -c1 bash -c "$holding"'echo $SLURMD_NODENAME' 2>&1 | sort | xargs)"; }

overlapping() { expect 'overlap with input' 'fed fed' "$(echo fed | glaunch -Q --overlap -n2 cat 2>&1 | xargs)"; }

failing() {
  glaunch -n2 -c1 -K sh -c '[ $SLURM_PROCID = 1 ] && exit 7; exec sleep 599' 2>/dev/null
  expect '-K' 7 $?
}

slow_reader() { expect 'slow reader' 60000 "$(glaunch -Q -n2 -c1 -l seq 30000 2>&1 | { sleep 0.03; grep -cE '^[01]: [0-9]+$'; })"; }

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

worker() {
  local kinds=(one_cpu one_cpu one_cpu one_cpu whole_node across_nodes overlapping overlapping failing slow_reader nested killed terminated)
  RANDOM=$1
  for ((count = 0; count < steps / workers; count++)); do "${kinds[RANDOM % ${#kinds[@]}]}"; done
}

# What the job's long-lived processes hold, and the files in its state folders but the looking step's own.
footprint() {
  glaunch -N3 -n3 true
  sleep 1
  echo "descriptors: $(pgrep -u "$UID" -f -- '--glaunch-(agent|coordinator)' | while read -r pid; do ls "/proc/$pid/fd" 2>/dev/null; done | wc -l)"
  glaunch -N3 -n3 sh -c 'echo $SLURMD_NODENAME $(find /tmp/glaunch* /dev/shm -mindepth 1 ! -name waiting ! -name signal-$SLURM_STEP_ID -printf "%f\n" | sort)' | sort | xargs
}

before=$(footprint)
for ((seed = 1; seed <= workers; seed++)); do worker $seed </dev/null & done
wait
expect 'descriptors and files' "$before" "$(footprint)"
expect 'leftover processes' '' "$(pgrep -a -u "$UID" -f 'sleep 599|^glaunch -')"
expect 'leftover bookings' '[]' "$(glaunchctl steps --json)"

sort faults | uniq -c | sort -rn | head -n 20
echo "$steps steps in $SECONDS s, $(wc -l <faults) faults"
[[ ! -s faults ]]
