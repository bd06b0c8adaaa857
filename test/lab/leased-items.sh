#!/usr/bin/env bash
# shellcheck disable=SC2016
# The stand-ins list and signal a farm's items one by one, also those that run in leased cores.
#SBATCH -N2 --exclusive
# shellcheck source=test/lab/stand-ins.bash
source "$LAB/stand-ins.bash"
use_stand_ins

{ yes quick | head -20; printf '%s\n' hung healthy; } >list
GLAUNCH_LEASE=always glaunch -Q -N1 -n1 -c1 -J item --each list --joblog log bash -c '[[ $0 != quick ]] || exit 0
  trap "touch $0.warned" USR1; echo $SLURM_JOB_ID.$SLURM_STEP_ID >$0; until [[ -e go ]]; do sleep 0.05; done' {} 2>/dev/null &
await has_lines 1 hung
await has_lines 1 healthy
mentions 'the farm leases' '"lease": true' "$(glaunchctl steps --json)"
lists_both() { [[ $(squeue -s -h -o '%i %j' | grep item | words) == "$(sed 's/$/ item/' hung healthy | words)" ]]; }
await lists_both
check 'sacct' 'RUNNING|1' "$(sacct -n -P -j "$(<hung)" -o state,ntasks)"
check 'sstat' "$(<hung)|1" "$(sstat -n -P -j "$(<hung)" -o jobid,ntasks)"
scancel -s USR1 "$(<healthy)"
await test -e healthy.warned
scancel "$(<hung)"
await grep -q hung log
touch go
wait
check 'who was warned' healthy.warned "$(echo ./*.warned | xargs -n1 basename)"
check 'their ends' '0 healthy exited 137 hung cancelled' "$(grep -E 'hung|healthy' log | cut -f5,6,9 | words)"
finish
