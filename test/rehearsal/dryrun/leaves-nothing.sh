#!/bin/bash
# No form starts a task, opens an output file or makes the state folder.
export GLAUNCH_STATE_DIR=$PWD/state
for form in picture table json svg; do
	glaunch --dry-run=$form -n1 -o output touch ran | grep -qi rank && echo "$form"
done
ls -A
