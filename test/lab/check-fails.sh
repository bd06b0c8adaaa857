#!/usr/bin/env bash
# shellcheck disable=SC2016,SC2154
# glaunchctl check fails where srun does what glaunch cannot know of: here a site has wrapped it.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

mkdir wrapper
printf '#!/bin/sh\nexec %s --distribution=cyclic "$@"\n' "$(command -v srun)" >wrapper/srun
chmod +x wrapper/srun
PATH=$PWD/wrapper:$PATH salloc -Q -N2 --ntasks-per-node=2 glaunchctl check >report 2>error
check 'the status' 1 $?
mentions 'the report' 'node of ranks 1-2: n2 under srun, n1 under glaunch' "$(<report)"
mentions 'a step that the wrapper does not change' 'agrees   -N2 -n4 -w n[1-2] -c1 -m cyclic' "$(<report)"
mentions 'the error' 'glaunch differs from srun in' "$(<error)"
finish
