#!/usr/bin/env bash
# shellcheck disable=SC2016,SC2154
# Whichever query of Slurm fails, and however, the step has srun's CPUs and GPUs. Nothing is kept of the failure.
# The job has the second of the node's CPUs and GPUs.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

mkdir fake
cat >fake/scontrol <<'FAKE'
#!/usr/bin/env bash
echo "$*" >>asked
PATH=${PATH#*:}
[[ $* == *"show $KIND"* ]] || exec scontrol "$@"
case $FAULT in
  slow) exec sleep 60 ;;
  refused) echo 'Access/permission denied' >&2 && exit 1 ;;
  empty) ;;
  cut) scontrol "$@" | head -c 300 ;;
esac
FAKE
cat >steps <<'STEPS'
#!/usr/bin/env bash
source "$LAB/lib.sh"
task='echo $(grep Cpus_allowed_list /proc/self/status) $CUDA_VISIBLE_DEVICES'
want=$(srun sh -c "$task")
mentions "srun's GPU" ' 1' "$want"
sed '1a MessageTimeout=1' "$SLURM_CONF" >impatient.conf
PATH=$PWD/fake:$PATH
for KIND in job config node partition; do
  for FAULT in slow refused empty cut; do
    [[ $FAULT != slow ]] || conf=$PWD/impatient.conf
    KIND=$KIND FAULT=$FAULT SLURM_CONF=${conf:-$SLURM_CONF} SLURMD_NODENAME=n1 glaunch --dry-run true >"$KIND-$FAULT" 2>&1 &
    conf=
  done
done
wait
for KIND in job config node partition; do
  check "the faults of the $KIND that leave the step to srun" 4 "$(cat "$KIND"-* | grep -c 'real srun.*scontrol does not show')"
done
export KIND=node FAULT=cut
check 'a step with an unknown node' "$want" "$(glaunch -Q sh -c "$task")"
KIND=nothing
check 'the next step' "$want" "$(glaunch sh -c "$task" 2>&1)"
rm asked && glaunch true
check 'a later step asks nothing' '' "$(cat asked 2>/dev/null)"
STEPS
chmod +x steps fake/scontrol
first=$(sbatch --parsable -n1 --gres=gpu:1 -o /dev/null --wrap 'touch started; sleep 100')
await test -e started
sbatch -Q --wait -n1 --gres=gpu:1 -o out steps
cat out
scancel -f -s KILL "$first"
finish
