#!/usr/bin/env bash
# shellcheck disable=SC2016
# What others have done to a node's /tmp keeps no step off it.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"
unset GLAUNCH_STATE_DIR

cat >job <<'JOB'
#!/bin/bash
base=/tmp/glaunch-$UID
take() { setpriv --reuid=54322 --regid=54322 --clear-groups mkdir -m 777 "$1"; }
export -f take
srun -N1 -n1 -w n2 bash -c "rm -rf $base; take $base"
glaunch -N2 -n2 hostname | sort
srun -N1 -n1 -w n2 ls -A "$base"

glaunch -N1 -n1 -w n1 sh -c 'touch up; until [ -e over ]; do sleep 0.05; done' &
until [[ -e up ]]; do sleep 0.05; done
rm -rf "$base" && take "$base" # a cleaner, and then another user
glaunch -I -N1 -n1 -w n1 true 2>/dev/null || echo booked
glaunch -N1 -n1 -w n2 hostname
touch over
wait
ls -A "$base"
srun -N2 -n2 sh -c "rm -rf $base*"
JOB
check 'a name that another user has' 'n1 n2 booked n2' "$(submit -N2 job | xargs)"

# with_tmp MOUNT_OPTIONS: runs a step where /tmp is mounted so and filled, and prints where its state went.
with_tmp() {
  unshare --mount sh -c 'mount -t tmpfs none /dev/shm && cp "$1" /dev/shm && cd / &&
    mount -t tmpfs none /var/tmp && mount -t tmpfs -o "$0" none /tmp || exit
    head -c 8192 /dev/zero 2>/dev/null | tee /tmp/fill >/dev/null 2>&1
    /dev/shm/glaunch true && ls /var/tmp/*/machine/ledger' "$1" "$(command -v glaunch)" 2>&1
}
check 'a full /tmp' "/var/tmp/glaunch-$UID/machine/ledger" "$(with_tmp size=4k)"
check 'a read-only /tmp' "/var/tmp/glaunch-$UID/machine/ledger" "$(with_tmp ro)"
finish
