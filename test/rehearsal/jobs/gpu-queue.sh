#!/bin/bash
# Six trainings queue for two GPUs, and a step that needs no GPU goes past them.
#REHEARSE nodes=1,cores=4,gpus=2
set -eu

cat >train <<'APP'
#!/bin/bash
mkdir "gpu.$CUDA_VISIBLE_DEVICES" || exit # fails if another training has this GPU
until [ -e plotted ]; do sleep 0.05; done
rmdir "gpu.$CUDA_VISIBLE_DEVICES" && echo trained
APP
chmod +x train

for _ in {1..6}; do glaunch -Q -n1 -c1 --gpus=1 ./train & done
until glaunchctl steps | grep -q '2 running, 4 waiting'; do sleep 0.05; done

glaunch -n1 -c2 --gres=none sh -c 'echo plotted; touch plotted'
wait
