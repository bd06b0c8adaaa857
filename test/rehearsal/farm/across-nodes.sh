#!/bin/bash
# Four items hold a GPU each at one time, on two nodes, and their output does not mix.
# shellcheck disable=SC2016
export GLAUNCH_CLUSTER=nodes=2,cores=8,gpus=2
seq 4 | glaunch -n1 -c2 --gpus-per-task=1 --each - bash -c '
	echo -n "$SLURMD_NODENAME"
	touch "started-$1"
	until [[ $(echo started-*) == *1*2*3*4 ]]; do sleep 0.01; done
	echo " GPU $CUDA_VISIBLE_DEVICES"' item | sort
