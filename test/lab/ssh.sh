#!/usr/bin/env bash
# shellcheck disable=SC2016
# Outside Slurm, a host file and ssh start the same agents.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

# shellcheck source=test/lab/sshd.bash
source "$LAB/sshd.bash"
export GLAUNCH_HOSTFILE=hosts

printf '\xef\xbb\xbf# ours\r\nlogin\r\n n[1-2] \r\n\r\nn1\r\n' >hosts
(
  check 'every host' 'login n1 n2' "$(glaunch -N3 hostname | words)"
  check 'a nested step' n1 "$(glaunch -N1 -n1 -w n2 -D / glaunch -N1 -n1 -w n1 hostname)"
  glaunch -N1 -n1 -w n1 sh -c 'kill -KILL $PPID; sleep 600' 2>err
  mentions 'a killed agent' 'agent on n1' "$(<err)"
  check 'is replaced' 'login n1 n2' "$(glaunch -N3 hostname | words)"
)
await none_named 'glaunch --glaunch-'

printf 'n1 1 all.q@n1 UNDEFINED\nn2 1 all.q@n2 UNDEFINED\n' >hosts
(
  check 'a task for each slot' 'n1 n2' "$(glaunch -n2 hostname | words)"
  mentions 'and no more' 'error' "$(glaunch -n3 true 2>&1)"
)
await none_named 'glaunch --glaunch-'

printf 'n1\nnowhere\n' >hosts
mentions 'a host that does not exist' nowhere "$(glaunch true 2>&1)"
finish
