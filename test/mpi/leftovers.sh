#!/usr/bin/env bash
# Kills an Open MPI step's launcher, and watches its shared memory, helper and folder go.
mkfifo said
# shellcheck disable=SC2016
glaunch -O -n2 bash -c 'echo $$ >"pid$PMI_RANK"; exec "$0" hang' "$PROGRAMS/mishap.openmpi" >said &
launcher=$!
read -r _ <said
mapfile -t segments < <(grep -o '/dev/shm/vader[^ ]*' "/proc/$(<pid0)/maps" | sort -u)
helper=$(pgrep -P $launcher glaunch-pmix)
folders=("$GLAUNCH_STATE_DIR"/*/glaunch-*)
echo "$(stat -c %n "${segments[@]}" "/proc/$helper" "${folders[@]}" | wc -l) things exist"
echo "the helper listens on $(ss -Hlntp | grep -c "pid=$helper,") ports"

kill -9 $launcher
for thing in "${segments[@]}" "/proc/$helper/exe" "${folders[@]}"; do
  until [[ ! -e $thing ]] || ((SECONDS > 30)); do sleep 0.02; done
  [[ ! -e $thing ]] || echo "$thing is left"
done
glaunch -O -n2 "$PROGRAMS/layout.openmpi"
