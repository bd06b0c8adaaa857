#!/usr/bin/env bash
# Under CR_CPU a job can have half a core, and a node's or a partition's CpuBind is the default binding.
# shellcheck source=test/lab/node-lib.sh
source "$LAB/node-lib.sh"

in_job -n1 <<<'same -n1; both_refuse -n2; rehearsed -n1'
scontrol update partition=all CpuBind=core
in_job -n2 <<<'same -n2'
scontrol update node=n1 CpuBind=thread
in_job -n2 <<<'same -n1'
finish
