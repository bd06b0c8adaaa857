# shellcheck shell=bash
# For checks whose expected result is whatever the real srun gives.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

# alike WHAT PART COMMAND...: prints the same with $run as srun and as glaunch. PART shows that srun did what the check is about.
alike() {
  local theirs
  theirs=$(run=srun "${@:3}")
  mentions "$1, under srun" "$2" "$theirs"
  check "$1" "$theirs" "$(run=glaunch "${@:3}")"
}
