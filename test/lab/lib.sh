# shellcheck shell=bash
# What the lab's scripts have in common. The lab has its own process ids, so ps and pgrep see only it.

# check WHAT EXPECTED ACTUAL
check() {
  [[ $3 == "$2" ]] || printf 'FAILED: %s\n  want: %s\n   got: %s\n' "$1" "$2" "$3"
}

# mentions WHAT PART TEXT
mentions() {
  [[ $3 == *"$2"* ]] || printf 'FAILED: %s\n  want a mention of: %s\n   got: %s\n' "$1" "$2" "$3"
}

# await COMMAND...: repeats it until it succeeds, for 45 seconds or $patience.
await() {
  local deadline=$((SECONDS + ${patience:-45}))
  until "$@"; do
    ((SECONDS < deadline)) || { echo "FAILED: never came true: $*"; return 1; }
    sleep 0.05
  done
}

words() { sort | xargs; }
has_lines() { [[ -e $2 && $(wc -l <"$2") -ge $1 ]]; }
none_named() { ! pgrep -r D,R,S,T -f "$1" >/dev/null; }
queue_is_empty() { [[ -z $(squeue -h) ]]; }
nothing_booked() { [[ $(glaunchctl steps --json | tr -d ' \n') == '[]' ]]; }
agent_on() { glaunch -N1 -n1 --overlap -w "$1" sh -c "echo \$PPID"; }
finish() { echo 'all checks ran'; }

# next_slurm_step prints how many steps Slurm has seen, by running another.
next_slurm_step() { srun -N1 -n1 --overlap printenv SLURM_STEP_ID; }

# submit SBATCH_ARGUMENTS...: runs a batch job, and prints its output.
submit() {
  local job
  job=$(sbatch --parsable -o 'job-%j.out' "$@") || return
  patience=180 await queue_is_empty || scancel -s KILL -f "$job"
  cat "job-$job.out"
}

# run_checks NAME...: a script with #SBATCH lines is submitted, and any other runs on the login host.
run_checks() {
  local name
  for name; do
    echo "=== $name"
    mkdir "$name"
    (
      cd "$name" || exit
      if grep -q '^#SBATCH' "$LAB/$name.sh"; then submit "$LAB/$name.sh"; else bash "$LAB/$name.sh"; fi
      await queue_is_empty
      await none_named 'glaunch --glaunch-'
    ) 2>&1
  done
}
