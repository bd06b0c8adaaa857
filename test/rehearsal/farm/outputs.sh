#!/bin/bash
# No item's output replaces another's, and a shared file has only the results that count.
# shellcheck disable=SC2016,SC1083
export GLAUNCH_CLUSTER=cores=1
farm() { glaunch -Q -c1 --each list "$@" 2>&1; }
printf '%s\n' may/run.dat june/run.dat >list
farm -o 'out/{:stem}' touch ran
farm -o 'out/%s' --joblog log --resume touch ran
ls
echo may/run.dat >list
farm -o 'out/{:stem}' --joblog log --resume echo
echo june/run.dat >list
farm -o 'out/{:stem}' --joblog log --resume echo
mv out/run out/may
farm -o 'out/{:stem}' --joblog log --resume echo
cat out/may out/run

printf '%s\n' a b >list
echo stale >results
for GLAUNCH_LEASE in never always; do
	export GLAUNCH_LEASE
	rm -f log mended
	set -- --retries 1 -o results --joblog log --resume sh -c 'echo {} try $GLAUNCH_ITEM_TRY; [ {} = a ] && [ $GLAUNCH_ITEM_TRY = 2 ] || [ -e mended ]'
	farm "$@" | grep try
	touch mended
	farm "$@"
	xargs <results
done

ln -s /dev/full full.1
seq 9 >list
for GLAUNCH_LEASE in never always; do
	farm --retries 1 -o full.{} echo | tail -n 1
done
