#!/usr/bin/env bash
# shellcheck disable=SC2016,SC2154
# Settings that only srun can honour hand steps over, with the reason.
#SBATCH -N1 --mem=2000
# shellcheck source=test/lab/alike.bash
source "$LAB/alike.bash"

address_space() { $run --mem=50 bash -c 'ulimit -v' 2>"$run.err"; }
alike 'the limit' 102400 address_space
mentions 'the reason' "VSizeFactor (200 percent) limits each step's address space" "$(<glaunch.err)"
finish
