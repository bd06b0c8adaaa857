#!/usr/bin/env bash
# Prints, by rank, each task's GPU and the GPU that its verbose line names, then all else on stderr.
set -euo pipefail

# shellcheck disable=SC2016
glaunch -n13 -O -l --tres-bind=gres/gpu:verbose,map:0,1 sh -c 'echo $CUDA_VISIBLE_DEVICES $SLURM_STEP_GPUS' >out 2>err
sed -nE 's/: gpu-bind: .*bit_alloc=(.*); local_inx=2; global_list=(.*); local_list=(.*)/ \1 \2 \3/p' err | sort -n >named
sort -n out | cut -d: -f2 | paste -d '' named - | sed 's/^ *//'
grep -v ': gpu-bind: ' err || true
