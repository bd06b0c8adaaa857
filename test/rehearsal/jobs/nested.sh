#!/bin/bash
# A step may start steps of its own: on what is free, or with --overlap on what it holds itself.
#REHEARSE nodes=2,cores=2
set -eu

cat >driver <<'APP'
#!/bin/bash
glaunch -n1 -c2 -w n2 printenv SLURMD_NODENAME
glaunch -n1 -c2 -w n1 true 2>&1 | grep -o 'add --overlap'
glaunch -n1 -c2 -w n1 --overlap printenv SLURMD_NODENAME
APP
chmod +x driver

glaunch -n1 -c2 -w n1 ./driver
