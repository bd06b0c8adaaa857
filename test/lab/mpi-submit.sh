#!/usr/bin/env bash
# A job that a task submits runs an MPI program by itself, after the task's step is gone.
# shellcheck source=test/lab/lib.sh disable=SC2016
source "$LAB/lib.sh"
printf '#!/bin/sh\n%s\n' "$BIN/mpi/hello.mpich" >next
echo 'import os, subprocess; os.environ["PMI_RANK"] == "0" and subprocess.run(["sbatch", "-Q", "-o", "by-python", "next"])' >submit.py
cat >first <<'SCRIPT'
#!/bin/bash
glaunch -n2 bash -c '((PMI_RANK)) || sbatch -Q -o by-bash next'
glaunch -n1 sbatch -Q -o by-name next
glaunch -n1 sh -c "cd .; $(type -P sbatch) -Q -o by-sh next"
glaunch -n2 python3 submit.py
SCRIPT
check 'the first job' '' "$(submit -N1 -n2 first)"
for way in bash name sh python; do check "submitted by $way" 'rank 0 of 1' "$(<by-$way)"; done
finish
