# shellcheck shell=bash
# Starts sshd on the lab's n1 and n2, and has glaunch reach them with it.
# shellcheck disable=SC2016
ssh-keygen -q -t ed25519 -N '' -f key
mkdir -p /run/sshd
for node in n1 n2; do
  nsenter --net=/run/netns/$node unshare --uts sh -c 'hostname "$0" && exec "$@"' $node \
    /usr/sbin/sshd -f /dev/null -h "$PWD/key" -o "AuthorizedKeysFile=$PWD/key.pub" -o StrictModes=no -o PidFile=none -o UsePAM=yes
done
printf 'IdentityFile %s/key\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n' "$PWD" >config
export GLAUNCH_SSH="ssh -F $PWD/config"
await ssh -q -F config n2 true
