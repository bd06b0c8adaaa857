#!/usr/bin/env bash
# Runs as root on the lab's login host, and breaks one thing after another for as long as the job's file "stormy" is there.
set -u
until [[ -e stormy ]]; do sleep 0.2; done

sigterms() { scancel --signal TERM 1; }
sigusr1s() { scancel --signal USR1 1; }
coordinators() { pkill -KILL -f -- '--glaunch-coordinator$'; }
agents() { pgrep -f -- '--glaunch-agent$' | shuf -n1 | xargs -r kill -KILL; }
folders() { rm -rf "/proc/$(pgrep -x slurmd | shuf -n1)/root/tmp"/glaunch-*; }

links() {
  ip link set to-n3 down
  sleep $((5 + RANDOM % 10))
  ip link set to-n3 up
}

RANDOM=1
kinds=(sigterms sigterms sigusr1s coordinators coordinators agents agents folders folders)
for ((blow = 1; ; blow++)); do
  [[ -e stormy ]] || break
  kind=${kinds[RANDOM % ${#kinds[@]}]}
  ((blow % 20 != 5)) || kind=links
  $kind
  echo "$kind" >>blows
  sleep "1.$((RANDOM % 10))"
done 2>/dev/null
mv blows calm
