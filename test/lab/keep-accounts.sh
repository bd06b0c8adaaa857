#!/usr/bin/env bash
# Gives the running lab a slurmdbd with MariaDB, so that the real sacct has something to tell the checks that follow.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

quietly() { "$@" &>/dev/null; }
has_ended() { [[ $(ps -o state= -p "$1") != [DRS] ]]; }
nodes_are_idle() { [[ $(sinfo -h -o %T 2>/dev/null) == idle ]]; }

db=/run/lab/db
mkdir -p $db/data/slurm_acct_db # slurmdbd 26.05 fails in the run in which it has to make its database
mariadbd --no-defaults --user=root --datadir=$db/data --socket=$db/socket --bind-address=127.0.0.1 --skip-grant-tables \
  --innodb-log-file-size=8M --innodb-buffer-pool-size=32M --innodb-flush-method=fsync >$db/log 2>&1 &
await test -S $db/socket || exit
install -m 600 /dev/stdin /run/lab/slurmdbd.conf <<CONF
DbdHost=login
SlurmUser=root
PidFile=$db/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
CONF
slurmdbd -D >/run/lab/slurmdbd.log 2>&1 &
controller=$(</run/lab/slurmctld.pid)
kill "$controller"
await has_ended "$controller"
printf '%s\n' AccountingStorageType=accounting_storage/slurmdbd AccountingStorageHost=login >>"$SLURM_CONF"
await quietly sacctmgr -n list cluster || exit
rm -f /run/lab/state/clustername
slurmctld -D >>/run/lab/slurmctld.log 2>&1 &
await nodes_are_idle
finish
