#!/usr/bin/env bash
# Up to 24.11, scontrol cuts the list of a job's CPUs, here those on 64 sockets.
# shellcheck source=test/lab/node-lib.sh
source "$LAB/node-lib.sh"

plan=$(salloc -Q -n128 --mem=100 glaunch --dry-run=json true)
check 'a CPU for each task' 128 "$(grep -Eo '"cpus": *"[0-9]+"' <<<"$plan" | sort -u | wc -l)"
finish
