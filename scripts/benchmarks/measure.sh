# shellcheck shell=bash
# What the benchmarks share. Each adds lines to the file "rows".

row() { printf '| %s | %s | %s | %s | %s |\n' "$1" "$2" "${3:-}" "${4:-}" "${5:-}" >>rows; }

milliseconds() { awk -v s="$1" 'BEGIN {printf(s < 0.01 ? "%.2f ms" : s < 0.1 ? "%.1f ms" : "%.0f ms", s * 1000)}'; }

# ratio_row WORK SECONDS PEER SECONDS
ratio_row() {
  row "$1" "$(milliseconds "$2")" "$3" "$(milliseconds "$4")" \
    "$(awk -v ours="$2" -v peer="$4" 'BEGIN {printf(ours < peer ? "%.1f times faster" : "%.2f times as long", ours < peer ? peer / ours : ours / peer)}')"
}

# medians ROUNDS RUNS COMMAND... prints each command's median seconds.
# The commands take turns, so that a noisy spell falls on all of them.
medians() {
  local rounds=$1 runs=$2 round
  shift 2
  for ((round = 0; round < rounds; round++)); do
    hyperfine --shell=none --style=none --output=pipe --runs "$runs" --export-json times.json "$@" 2>errors || { cat errors >&2; return 1; }
    cat times.json
  done | jq -s 'map(.results) | transpose[] | map(.times[]) | sort | .[length / 2 | floor]'
}

# compare WORK ROUNDS RUNS COMMAND [PEER COMMAND]...
compare() {
  local work=$1 rounds=$2 runs=$3 commands=("$4") peers=() times index
  for ((index = 5; index < $#; index += 2)); do peers+=("${!index}") commands+=("${@:index+1:1}"); done
  mapfile -t times < <(medians "$rounds" "$runs" "${commands[@]}")
  wait $!
  for index in "${!peers[@]}"; do ratio_row "$work" "${times[0]}" "${peers[index]}" "${times[index + 1]}"; done
}
