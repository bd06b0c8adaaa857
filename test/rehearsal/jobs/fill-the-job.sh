#!/bin/bash
# Forty one-CPU steps start together on forty different CPUs. The forty-first takes the first CPU that comes free.
#REHEARSE nodes=4,cores=10
set -eu

cat >app <<'APP'
#!/bin/bash
echo "$SLURMD_NODENAME:$GLAUNCH_CPUS" >"place.$1"
flock --shared "gate.$2" true # stays until the script opens that gate
APP
chmod +x app
exec 8>gate.early 9>gate.late
flock 8
flock 9

for i in {1..39}; do glaunch -Q -n1 -c1 --exact ./app "$i" late & done
glaunch -Q -n1 -c1 --exact ./app 40 early &
until [ "$(cat place.* 2>/dev/null | wc -l)" = 40 ]; do sleep 0.05; done
echo "different CPUs: $(sort -u place.* | wc -l)"

glaunch -Q -n1 -c1 --exact ./app 41 late &
until glaunchctl steps | grep -q ' 1 waiting'; do sleep 0.05; done
glaunchctl steps | tail -1 | cut -d: -f2- | cut -d, -f1-2

flock --unlock 8
until [ -s place.41 ]; do sleep 0.05; done
cmp place.40 place.41 && echo "the forty-first took the fortieth's CPU"
flock --unlock 9
wait
