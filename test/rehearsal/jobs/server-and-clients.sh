#!/bin/bash
# A server runs beside its clients, a monitor overlaps them all, and the script signals and ends the server by its step id.
#REHEARSE nodes=2,cores=2
set -eu

cat >server <<'APP'
#!/bin/bash
trap 'touch saved' USR1
trap 'echo "server stops after $(wc -l <requests) requests"; exit 0' TERM
echo "$SLURM_STEP_ID" >server.id
while :; do sleep 0.05; done 2>/dev/null
APP
chmod +x server

glaunch -Q -n1 -c2 ./server 2>server.log &
until [ -s server.id ]; do sleep 0.05; done

for client in {1..6}; do glaunch -Q -n1 -c1 -o requests --open-mode=append echo "$client" & clients+=($!); done
wait "${clients[@]}"
glaunch --overlap -N2 -n2 printenv SLURMD_NODENAME | sort

glaunchctl cancel --signal USR1 "$(<server.id)"
until [ -e saved ]; do sleep 0.05; done
glaunchctl cancel "$(<server.id)"
wait
