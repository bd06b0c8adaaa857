# shellcheck shell=bash
# What the checks of the stand-ins have in common.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

# use_stand_ins puts a folder like the installed one first on PATH.
use_stand_ins() {
  local name
  mkdir -p "$WORK/stand-ins"
  [[ -e $WORK/stand-ins/srun ]] || {
    for name in squeue scancel sacct sstat scontrol swait; do ln -s "$BIN/glaunchctl" "$WORK/stand-ins/$name"; done
    ln -s "$BIN/glaunch" "$WORK/stand-ins/srun"
  }
  PATH=$WORK/stand-ins:$PATH
}

# start NAME SRUN_OPTIONS...: a step that writes its id to NAME.id, notes SIGUSR1 and SIGTERM in NAME.got, and exits with 3 once NAME.go exists.
start() {
  local name=$1
  shift
  # shellcheck disable=SC2016
  srun -Q -J "$name" "$@" bash -c 'trap "echo USR1 >>$0.got" USR1; trap "echo TERM >>$0.got" TERM
    echo $SLURM_STEP_ID >$0.id; until [[ -e $0.go ]]; do sleep 0.1; done; exit 3' "$name" 2>/dev/null &
  await test -s "$name.id"
}

state_of() { sacct -nP -o state,exitcode -j "$1"; }
is_in_state() { [[ $(state_of "$1") == "$2" ]]; }
