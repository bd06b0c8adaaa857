#!/usr/bin/env bash
# shellcheck disable=SC2016
# The launcher's memory for output has one bound, however many nodes write, and no byte is lost to it.
#SBATCH -N6 --ntasks-per-node=1
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

printf '%s\n' '#!/bin/sh' 'awk "/^VmHWM/ {print int(\$2 / 1024)}" /proc/$PPID/status >peak' >note-peak
chmod +x note-peak

# bounded WHAT WRITER READER: each node writes 40 MB of the writer's output, and the reader counts them.
bounded() {
  local nodes peaks=()
  for nodes in 1 6; do
    check "$1: the bytes from $nodes nodes" $((nodes * 40000000)) \
      "$(glaunch -N$nodes -n$nodes --epilog=./note-peak sh -c "$2 | head -c 40000000" | sh -c "$3")"
    peaks+=("$(<peak)")
  done
  ((peaks[0] > 0 && peaks[1] < peaks[0] + 64)) || echo "FAILED: $1: ${peaks[0]} MB for one node, and ${peaks[1]} MB for six"
}

bounded 'no newlines' 'cat /dev/zero' 'wc -c'
bounded 'a reader that starts late' "yes $(printf %0999d 0)" 'sleep 0.5; wc -c'

check 'long lines stay whole among short ones' '1 0 1 1 1 2 20000 3 20000 4 20000 5' "$(
  glaunch -N6 -n6 sh -c '[ $SLURM_PROCID -lt 3 ] || { yes $SLURM_PROCID | head -n 20000; exit; }
    head -c 5000000 /dev/zero | tr "\0" $SLURM_PROCID; echo' | tr -s 0-5 | sort | uniq -c | xargs
)"
finish
