#!/usr/bin/env bash
# A job that never used glaunch can be looked into, and is left as it was.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

job=$(sbatch --parsable -N2 -o up --wrap 'srun sh -c "echo up; exec sleep 600"')
await has_lines 2 up
check 'ranks' '0@n1 1@n2' "$(glaunchctl --job "$job" ranks --json | jq -r '.[] | "\(.rank)@\(.node)"' | words)"
mentions 'stacks' nanosleep "$(glaunchctl --job "$job" stacks --full 0)"
await none_named 'glaunch.* --glaunch-'
scancel "$job"
finish
