#!/bin/bash
# Retries, the summary and the exit status; a step that can never fit runs nothing.
# shellcheck disable=SC2016
export GLAUNCH_CLUSTER=cores=1
printf '%s\n' 0 2 9 >list
glaunch -n1 -c1 --each list --retries 2 bash -c 'echo >>"tries-$1"; (($(wc -l <"tries-$1") >= $1)) || exit 7' item 2>errors
echo "status $?"
grep -c '' tries-*
tail -n 2 errors
glaunch -n1 -c2 --each list touch 2>errors
echo "status $?, $(wc -l <errors) message"
glaunch -n1 -c1 --each list echo >/dev/full 2>errors
echo "status $?, $(grep -c 'no space' errors) message"
ls
