#!/usr/bin/env bash
# shellcheck disable=SC2016,SC2154
# Inherited memory limits a step, is booked under the name srun, and is otherwise shared until it runs out.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

cat >steps <<'STEPS'
#!/usr/bin/env bash
source "$LAB/lib.sh"
hold='(head -c $0M /dev/zero; touch has$0; until [ -e go ]; do sleep .1; done) | tail >/dev/null'
if [[ $SLURM_MEM_PER_CPU ]]; then
  mentions 'an inherited --mem-per-cpu' 'Out Of Memory' "$(timeout 40 glaunch -n1 -c1 sh -c "$hold" 130 2>&1)"
  exit
fi
"$BIN/srun-link/srun" -n1 --exact sh -c "$hold" 90 &
await test -e has90
mentions 'as srun, a second step waits' 'error' "$("$BIN/srun-link/srun" -n1 --exact -I true 2>&1)"
mentions 'the step that is over its share' '(greedy)' "$(timeout 40 glaunch -n1 --exact -J greedy sh -c "$hold" 150 2>&1)"
touch go
wait $!
check 'the other' 0 $?
STEPS
chmod +x steps
submit -n2 --mem-per-cpu=100 steps
submit -n2 --mem=200 steps
finish
