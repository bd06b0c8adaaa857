#!/usr/bin/env bash
# shellcheck disable=SC2016
# Outside Slurm, a host file and ssh start the same agents.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

ssh-keygen -q -t ed25519 -N '' -f key
mkdir -p /run/sshd
for node in n1 n2; do
  nsenter --net=/run/netns/$node unshare --uts sh -c 'hostname "$0" && exec "$@"' $node \
    /usr/sbin/sshd -f /dev/null -h "$PWD/key" -o "AuthorizedKeysFile=$PWD/key.pub" -o StrictModes=no -o PidFile=none -o UsePAM=yes
done
printf 'IdentityFile %s/key\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n' "$PWD" >config
export GLAUNCH_SSH="ssh -F $PWD/config" GLAUNCH_HOSTFILE=hosts
await ssh -q -F config n2 true

printf '\xef\xbb\xbf# ours\r\nlogin\r\n n[1-2] \r\n\r\nn1\r\n' >hosts
(
  check 'every host' 'login n1 n2' "$(glaunch -N3 hostname | words)"
  check 'a nested step' n1 "$(glaunch -N1 -n1 -w n2 -D / glaunch -N1 -n1 -w n1 hostname)"
  glaunch -N1 -n1 -w n1 sh -c 'kill -KILL $PPID; sleep 600' 2>err
  mentions 'a killed agent' 'agent on n1' "$(<err)"
  check 'is replaced' 'login n1 n2' "$(glaunch -N3 hostname | words)"
)
await none_named 'glaunch --glaunch-'

printf 'n1\nnowhere\n' >hosts
mentions 'a host that does not exist' nowhere "$(glaunch true 2>&1)"
finish
