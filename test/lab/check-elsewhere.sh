#!/usr/bin/env bash
# shellcheck disable=SC2016,SC2154
# glaunchctl check passes from a login host, and from a shell that srun started.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

passes() { "${@:2}" glaunchctl check >report 2>&1 || echo "FAILED: $1: $(<report)"; }
passes 'under salloc' salloc -Q -N2 -n3
mentions 'its last word' 'and differed in none' "$(<report)"
passes 'under srun' srun -Q -n1 -c2
finish
