#!/usr/bin/env bash
# Starts 60 one-GPU steps at once, half of which name the GPUs by UUID. Each task holds a
# folder named after its GPU, so a second holder fails. Prints how many succeeded.
set -euo pipefail

# shellcheck disable=SC2016
hold='gpu=$(echo "${CUDA_VISIBLE_DEVICES#GPU-}" | cut -c1) && mkdir "gpu$gpu" && sleep 0.02 && rmdir "gpu$gpu" && echo alone'
for _ in {1..30}; do
	CUDA_VISIBLE_DEVICES=1 glaunch -Q -n1 -c1 -G1 sh -c "$hold" >>held &
	CUDA_VISIBLE_DEVICES=GPU-1abc,GPU-3abc glaunch -Q -n1 -c1 -G1 sh -c "$hold" >>held &
done
wait
grep -c alone held
