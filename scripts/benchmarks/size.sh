#!/usr/bin/env bash
# What a step costs on 1,000 and 10,000 simulated nodes of 64 ranks. The argument is the project's folder.
set -euo pipefail
# shellcheck source=scripts/benchmarks/measure.sh
source benchmarks/measure.sh

# In a network of its own, since it takes most of the ports.
unshare --net sh -c 'ip link set lo up && exec "$@"' sh \
  go test -C "$1" -run '^$' -bench Size -benchtime 1x ./launcher/internal/simulation >size.log || { cat size.log >&2; exit 1; }

awk '
  function cost(size, scene) {
    return sprintf("%.2f s of CPU, %.0f MB; %.1f MB sent, %.1f received", got[size, scene, "launcher-CPU-s"], got[size, scene, "launcher-MB"],
      got[size, scene, "launcher-MB-sent"], got[size, scene, "launcher-MB-received"])
  }
  function row(work, large, small, cpu, memory) {
    printf("| %s | %s | 1,000 nodes | %s | %.1f times the CPU, %.1f times the memory | 12 times%s |\n", work, large, small, cpu, memory,
      cpu > 12 || memory > 12 ? ", **missed**" : "")
  }
  function growth(scene, unit) { return got[10000, scene, unit] / got[1000, scene, unit] }
  /^BenchmarkSize.*ns\/op/ {
    split($1, name, "/")
    sub(/-[0-9]+$/, "", name[3])
    if (name[2] == 1000) scenes[++count] = name[3]
    for (field = 5; field < NF; field += 2) {
      got[name[2], name[3], $(field + 1)] = $field
      if ($(field + 1) ~ /^(coordinator|agents)-CPU/) got[name[2], "all", $(field + 1)] += $field
    }
  }
  END {
    for (i = 1; i <= count; i++)
      row("Launcher on 10,000 nodes: " scenes[i], cost(10000, scenes[i]), cost(1000, scenes[i]), growth(scenes[i], "launcher-CPU-s"), growth(scenes[i], "launcher-MB"))
    last = scenes[count]
    for (size = 1000; size <= 10000; size *= 10)
      total[size] = sprintf("%.1f s of CPU, %.0f MB", got[size, "all", "coordinator-CPU-s"], got[size, last, "coordinator-MB"])
    row("The coordinator through all of those", total[10000], total[1000], growth("all", "coordinator-CPU-s"), growth(last, "coordinator-MB"))
    printf("| The agents together | %.0f s of CPU | 1,000 nodes | %.1f s | %.1f times the CPU | |\n",
      got[10000, "all", "agents-CPU-s"], got[1000, "all", "agents-CPU-s"], growth("all", "agents-CPU-s"))
    printf("| Descriptors of a launcher | %d | 1,000 nodes | %d | | |\n", got[10000, "signal", "launcher-descriptors"], got[1000, "signal", "launcher-descriptors"])
  }' size.log >>rows
