#!/usr/bin/env bash
# shellcheck disable=SC2016
# From a login host that is not in the job.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

check 'with no job, srun is the real one' n1 "$("$BIN/srun-link/srun" -w n1 hostname)"
check 'one node' n2 "$(salloc -Q -w n2 glaunch hostname)"
check 'many nodes, and nested' 'n1 n2 n3 n3' \
  "$(salloc -Q -N3 bash -c 'glaunch hostname; glaunch -N1 -n1 -w n1 glaunch -N1 -n1 -w n3 hostname' | words)"

cp "$BIN/glaunch" "$GLAUNCH_STATE_DIR/glaunch"
mentions 'a binary that the nodes lack' 'must be at that path on every node' "$(salloc -Q -N2 "$GLAUNCH_STATE_DIR/glaunch" true 2>&1)"
finish
