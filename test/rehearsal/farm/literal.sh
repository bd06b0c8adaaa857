#!/bin/bash
# A line reaches the command and the file names as it is, and items get no input.
export GLAUNCH_CLUSTER=cores=1
printf '%s\r\n' "\$(touch x); *" '' '{#} 5%j' 'a\b' none >list
glaunch -n1 -c1 --each list printf '{#} [%s]\n'
glaunch -n1 -c1 --each - -o 'out/{}' echo '{#}' <list
glaunch -n1 -c1 --each list -o '{#}' echo
LC_ALL=C grep -r '' out 4 | LC_ALL=C sort
echo input | glaunch -n1 -c1 --each list sh -c cat
ls
