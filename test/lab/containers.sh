#!/usr/bin/env bash
# shellcheck disable=SC2016
# A step in a site plugin's container gets glaunch's features, with nothing of glaunch in the image.
#SBATCH -N2 --exclusive
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

mkdir -p image/{usr,proc,dev,var,only}
ln -s usr/{bin,lib,lib64} image
cc -g -x c -o image/only/app - <<'C'
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
void hang_in_image(void) { pause(); }
int main(void) {
  puts("up");
  fflush(stdout);
  if (atoi(getenv("SLURM_PROCID")) == 1) hang_in_image();
}
C
in=(-Q --container-image "$PWD/image" --container-writable)

said=$(glaunch "${in[@]}" --stall=0:01 -N2 -n2 /only/app 2>&1)
check 'a stall' 124 $?
mentions "names the rank's function" hang_in_image "$said"
glaunch "${in[@]}" --stall=0:01 --container-delay=3 -N2 -n2 sh -c '[ $SLURM_PROCID = 1 ] && touch go; until [ -e go ]; do sleep 0.1; done'
check 'a slow start is none' 0 $?
glaunch "${in[@]}" --stall=0:02,match=tick -n1 -N1 -o ticks sh -c 'for i in 1 2 3 4 5 6; do echo tick; sleep 0.5; done'
check 'nor is output to a file' '0 6' "$? $(wc -l <ticks)"

glaunch "${in[@]}" -N2 -n2 /only/app >up &
await has_lines 2 up
mentions 'ranks' '"node": "n2"' "$(glaunchctl ranks --json)"
mentions 'stacks' hang_in_image "$(glaunchctl stacks)"
kill -KILL $!
await nothing_booked
check 'its booking outlasts its tasks' '' "$(pgrep -r D,R,S -x app)"

glaunch "${in[@]}" -K -N2 -n2 sh -c '[ $SLURM_PROCID = 0 ] && exec sleep 600; exit 3' 2>/dev/null
check 'the first cause' '1 n2' "$(glaunchctl history --json | jq -r '.[-1].failure | "\(.task) \(.node)"')"
mentions '--report' '2 ranks on n[1-2]' "$(glaunch "${in[@]}" --report -N2 -n2 sleep 0.3 2>&1)"
check '--master-addr' 'n1 n1' "$(glaunch "${in[@]}" --master-addr --export=NONE -N2 -n2 /bin/printenv MASTER_ADDR | words)"
check "it wins over the image's, as do the user's names" 'image n1 n1 own' "$({
  glaunch "${in[@]}" --master-addr -N2 -n2 sh -c '[ $SLURM_PROCID = 0 ] || printenv MASTER_ADDR FLAVOUR'
  FLAVOUR=own glaunch "${in[@]}" --container-env FLAVOUR --master-addr -N2 -n2 sh -c '[ $SLURM_PROCID = 0 ] || printenv MASTER_ADDR FLAVOUR'
} | words)"
mentions '--dry-run' '"node": "n2"' "$(glaunch "${in[@]}" --dry-run=json -N2 -n2 true | jq .)"
mentions 'a misspelling' 'did you mean --container-image?' "$(glaunch --contianer-image=x true 2>&1)"
printf '%s\n' a 'b c' >list
check '--each' '1:a:app 2:b c:app' "$(glaunch "${in[@]}" -N1 -n1 -c1 --each list sh -c 'echo "$GLAUNCH_ITEM:$0:$(ls /only)"' {} | words)"
finish
