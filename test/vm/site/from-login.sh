#!/usr/bin/env bash
# From the login host, a job's owner reaches its steps despite the private /tmp, and nobody else does.
# Slurm: 22.05
# User: root
# shellcheck source=test/vm/site/lib.bash
source "$SITE/lib.bash"

job=$(as-user sbatch --parsable -D "$PWD" -N1 -o from-login.out --wrap 'glaunch -n1 -J sleeper sh -c "touch sleeper.up; exec sleep 600"; echo "status $?"')
await test -e sleeper.up
mentions 'another user' "job $job belongs to user, and only its owner" \
  "$(setpriv --reuid nobody --regid nogroup --clear-groups glaunchctl --job "$job" cancel 0 2>&1)"
mentions 'the owner' sleeper "$(as-user glaunchctl --job "$job" steps 2>&1)"
ln -s "$BIN/glaunchctl" scancel
as-user "$PWD/scancel" "$job.0"
await grep -q 'status 137' from-login.out
finish
