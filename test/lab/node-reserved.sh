#!/usr/bin/env bash
# One of the node's two cores is reserved.
# shellcheck source=test/lab/node-lib.sh
source "$LAB/node-lib.sh"

in_job -N1 --exclusive <<'JOB'
same '-n1 -c1' '-n1 --cpu-bind=cores'
both_refuse -n2
JOB
finish
