#!/usr/bin/env bash
# Runs as root on the lab's login host, and breaks one thing after another for as long as the job's file "stormy" is there.
set -u
until [[ -e stormy ]]; do sleep 0.2; done

sigterms() { scancel --signal TERM 1; }
sigusr1s() { scancel --signal USR1 1; }
coordinators() { pkill -KILL -f -- '--glaunch-coordinator$'; }
agents() { pgrep -f -- '--glaunch-agent$' | shuf -n1 | xargs -r kill -KILL; }
folders() { rm -rf "/proc/$(pgrep -x slurmd | shuf -n1)/root/tmp"/glaunch-*; }

cut_for() {
  ip link set to-n3 nomaster
  sleep "$1"
  ip link set to-n3 master fabric
}

# A frozen node's kernel still answers.
freeze_for() {
  local pid network frozen
  network=$(for pid in $(pgrep -x slurmd); do [[ $(nsenter -t "$pid" -u hostname) != n3 ]] || readlink "/proc/$pid/ns/net"; done)
  mapfile -t frozen < <(find /proc/[0-9]*/ns/net -lname "${network//[/\\[}" | cut -d/ -f3)
  kill -STOP "${frozen[@]}"
  sleep "$1"
  kill -CONT "${frozen[@]}"
}

# The job's steps outlast 20 s of silence, so these may cost none of them.
outages() { cut_for $((3 + RANDOM % 8)); }
freezes() { freeze_for $((3 + RANDOM % 8)); }

# After these the node is given up, and then returns.
lose_by() {
  touch losing
  "$1" 40
  sleep 5
  rm losing
}
long_outages() { lose_by cut_for; }
long_freezes() { lose_by freeze_for; }

RANDOM=1
kinds=(sigterms sigterms sigusr1s coordinators coordinators agents agents folders folders)
silences=(long_freezes outages freezes long_outages outages freezes)
for ((blow = 1; ; blow++)); do
  [[ -e stormy ]] || break
  kind=${kinds[RANDOM % ${#kinds[@]}]}
  ((blow % 5)) || kind=${silences[blow / 5 % ${#silences[@]}]}
  $kind
  echo "$kind" >>blows
  sleep "1.$((RANDOM % 10))"
done 2>/dev/null
mv blows calm
