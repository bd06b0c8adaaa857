#!/usr/bin/env bash
# shellcheck disable=SC2016
# A step that needs Slurm goes to the real srun, and stays clear of glaunch's own.
#SBATCH -N2 --ntasks-per-node=2 --threads-per-core=1
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"
PATH=$BIN/srun-link:$PATH

mentions 'one line says why' 'handing this step to /usr/bin/srun: --network' "$(srun --network=x true 2>&1)"
srun -Q --network=x sh -c 'exit 7' 2>/dev/null
check 'its status' 7 $?
mentions 'an unknown option' "unrecognized option '--no-plugins=x'" "$(srun --no-plugins=x true 2>&1)"
mentions 'a plugin in the header' 'handing' "$(_SLURM_SPANK_OPTION_demo_x=1 srun true 2>&1)"
check 'the same job stays native' '' "$(srun --jobid "$SLURM_JOB_ID" true 2>&1)"

hold='source "$LAB/lib.sh"; hostname >>"$0.up"; await test -e "$0.go"'
srun -N1 -n1 -w n1 bash -c "$hold" native &
await test -s native.up
srun -Q -N1 -n1 --network=x bash -c "$hold" handed &
await test -s handed.up
check 'it takes the free node' n2 "$(<handed.up)"
srun -N1 -n1 -c1 --immediate true 2>/dev/null
check 'and holds it' 1 $?
touch native.go handed.go
wait

for _ in 1 2; do srun -Q -N1 -n1 -c1 --exact --network=x bash -c "$hold" part & done
await has_lines 2 part.up
srun -N1 -n1 -c1 --immediate true
check 'steps on parts of nodes leave the rest to ours' 0 $?
touch part.go
wait

cpus='grep Cpus_allowed_list /proc/self/status'
srun -N1 -n1 -c1 -w n1 bash -c "$cpus >first.cpus; $hold" first &
await test -s first.up
srun -Q -N1 -n1 -c1 -w n1 --network=x bash -c "$cpus >second.cpus"
check "it keeps off our tasks' cores" 2 "$(sort -u ./*.cpus | wc -l)"
touch first.go
wait
one=(-Q -N1 -n1 -c1 --network=x)
check 'it does not wait for its parent' n2 "$(srun "${one[@]}" -w n1 srun "${one[@]}" --cpu-bind=none -w n2 hostname)"
await nothing_booked
finish
