# shellcheck shell=bash
# What a behaviour can call, besides step, task and the functions of any lab script.
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

# start_tasks [OPTION]...: returns once both tasks run, with their launcher's process id in $launcher.
start_tasks() {
  mkfifo pause.0 pause.1
  step "$@" task &
  launcher=$!
  await has_lines 2 pids
}

# ended waits for the launcher, and prints its status and the signals that the tasks had.
ended() {
  wait "$launcher"
  echo "$?$([[ ! -e signals ]] || words <signals | sed 's/^/ /')"
}

# step_id prints what glaunchctl calls the step of start_tasks. Only the real srun's tasks have another id.
step_id() {
  if [[ $ROUTE == srun ]]; then
    glaunchctl steps --json | jq '.[] | select(.command == ["task"]).step'
  else
    grep -z ^SLURM_STEP_ID= "/proc/$(head -n 1 pids)/environ" | tr -dc 0-9
  fi
}

# recorded PROGRAM FIELDS prints jq's FIELDS of the history's last step that ran the program.
recorded() {
  await is_recorded "$1"
  glaunchctl history --json | jq -r --arg program "$1" "map(select(.command[0] == \$program)) | last | [$2] | join(\" \")"
}

is_recorded() { glaunchctl history --json | jq -e --arg program "$1" 'any(.command[0] == $program)' >/dev/null; }
is_waiting() { glaunchctl steps --json | jq -e 'any(.state == "waiting")' >/dev/null; }
tasks_are_gone() { [[ ! -e pids ]] || ! ps -o stat= -p "$(paste -sd, pids)" | grep -qv Z; }
