#!/usr/bin/env bash
# shellcheck disable=SC2016,SC2154
# A suspended job's tasks get TSTP and CONT, and the time does not count against -t.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

cat >task <<'TASK'
#!/usr/bin/env bash
trap 'echo "$SLURM_PROCID" >>tstp' TSTP
trap 'echo "$SLURM_PROCID" >>cont' CONT
echo $$ >>ready
exec 3<> <(:)
until [[ -e go ]]; do read -r -t 0.05 -u 3; done
exit 0
TASK
chmod +x task
is_stopped() { [[ $(ps -o state= "$1") == T ]]; }

job=$(sbatch --parsable -N2 --wrap 'glaunch true; glaunch -t 0:08 ./task; echo $? >status')
await has_lines 2 ready
started=$SECONDS
scontrol suspend "$job"
for task in $(<ready); do await is_stopped "$task"; done
sleep $((started + 10 - SECONDS)) # past the limit
scontrol resume "$job"
await has_lines 2 cont
touch go
await test -s status
check 'the status' 0 "$(<status)"
check 'TSTP' '0 1' "$(words <tstp)"
check 'CONT' '0 1' "$(sort -u cont | xargs)"
finish
