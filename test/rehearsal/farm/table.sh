#!/bin/bash
# Each row of a spreadsheet's file gets its own resources, folder, name and variables; a bad row starts nothing.
# shellcheck disable=SC2016,SC1083
export GLAUNCH_CLUSTER=nodes=2,cores=4,gpus=1
mkdir -p work/small
touch work/homeless
printf '%s\r\n' $'\xef\xbb\xbfMy study;;;;' ';;;;' 'Name;Ranks;Threads;GPUs;Input File' \
	'small;1;1;0;in/a.1.nc' 'wide;2;4;0;"in/b,c;$(d).nc"' 'gpu;1;2;1;c' 'homeless;1;1;0;d' ';;;;' >runs.csv
glaunch --table runs.csv -n {ranks} -c {threads} -G {gpus} -D work/{name} -J {name} --export=ALL,STEM={input_file:stem} --joblog log \
	sh -c 'echo "$GLAUNCH_ITEM $SLURM_JOB_NAME ${{PWD##*/}} $SLURM_NNODES x $SLURM_CPUS_PER_TASK [$CUDA_VISIBLE_DEVICES] $STEM"' 2>errors | sort
echo "status ${PIPESTATUS[0]}"
grep -c 'item 4 (line 7: .*cannot enter .*work/homeless' errors
sort -n log | awk -F '\t' '$1 + 0 {print $1, $5, $9}'
echo 'huge;1;5;0;e' >>runs.csv
glaunch --table runs.csv -n {ranks} -c {threads} touch {name} 2>errors
echo "status $?"
grep -c 'line 9' errors
glaunch --table runs.csv -n {ranks} --dry-run=table ./app {input_file} | tail -n 5
ls
