# shellcheck shell=bash
# What the benchmarks share. Each adds lines to the file "rows".

row() { printf '| %s | %s | %s | %s | %s | %s |\n' "$1" "$2" "${3:-}" "${4:-}" "${5:-}" "${6:-}" >>rows; }

milliseconds() { awk -v s="$1" 'BEGIN {printf(s < 0.001 ? "%.3f ms" : s < 0.01 ? "%.2f ms" : s < 0.1 ? "%.1f ms" : "%.0f ms", s * 1000)}'; }

# ratio_row WORK SECONDS PEER SECONDS BOUND: a bound is 'at most 2.5' times as long, 'at least 20' times faster, or ''.
ratio_row() {
  local ratio bound
  IFS='|' read -r ratio bound < <(awk -v ours="$2" -v peer="$4" -v bound="$5" 'BEGIN {
    printf(ours < peer ? "%.1f times faster|" : "%.2f times as long|", ours < peer ? peer / ours : ours / peer)
    split(bound, word)
    if (word[2] == "most") printf("%s times as long%s", word[3], ours / peer > word[3] ? ", **missed**" : "")
    if (word[2] == "least") printf("%s times faster%s", word[3], peer / ours < word[3] ? ", **missed**" : "")
    print ""
  }')
  row "$1" "$(milliseconds "$2")" "$3" "$(milliseconds "$4")" "$ratio" "$bound"
}

# batch NODES SCRIPT [ARGUMENT]... runs a job that has whole nodes, and shows its output if it fails.
batch() { sbatch --quiet --wait --exclusive -N "$1" -o job.log "${@:2}" || { cat job.log >&2; return 1; }; }

# take_turns lets the other build run up to its own next call, if there are two.
take_turns() { [[ -z ${OWN_TURN:-} ]] || { echo >"$OTHERS_TURN" && read -r <"$OWN_TURN"; }; }

median() { sort -g | awk '{sorted[NR] = $1} END {print sorted[int(NR / 2) + 1]}'; }

status_field() { awk -v name="$2:" '$1 == name {print $2}' "/proc/$1/status"; }

backgrounded() { echo "bash -c 'for i in {1..$1}; do $2 -N1 -n1 -c1 --exact true & done; wait'"; }

# medians ROUNDS RUNS COMMAND... prints each command's median seconds.
# The commands take turns, so that a noisy spell falls on all of them.
medians() {
  local rounds=$1 runs=$2 round
  shift 2
  for ((round = 0; round < rounds; round++)); do
    take_turns
    hyperfine --shell=none --style=none --output=pipe --runs "$runs" --export-json times.json "$@" 2>errors || { cat errors >&2; return 1; }
    cat times.json
  done | jq -s 'map(.results) | transpose[] | map(.times[]) | sort | .[length / 2 | floor]'
}

# compare WORK ROUNDS RUNS COMMAND [PEER COMMAND BOUND]...
compare() {
  local work=$1 rounds=$2 runs=$3 commands=("$4") peers=() bounds=() times index
  shift 4
  while (($# > 0)); do
    peers+=("$1") commands+=("$2") bounds+=("$3")
    shift 3
  done
  mapfile -t times < <(medians "$rounds" "$runs" "${commands[@]}")
  wait $!
  for index in "${!peers[@]}"; do ratio_row "$work" "${times[0]}" "${peers[index]}" "${times[index + 1]}" "${bounds[index]}"; done
}

write_lines() { head -c 100000000 <(yes "$(printf '%099d' 0)") >lines; }
