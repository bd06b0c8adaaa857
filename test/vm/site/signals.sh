#!/usr/bin/env bash
# shellcheck disable=SC2016
# A job's signal reaches each task once. After scancel they have the time to save, also in a job of one node.
# Slurm: 22.05 26.05
# shellcheck source=test/vm/site/lib.bash
source "$SITE/lib.bash"

cat >task <<'TASK'
#!/usr/bin/env bash
trap 'echo "$SLURM_PROCID" >>usr1' USR1
trap 'echo "$SLURM_PROCID" >>term' TERM
echo >>ready
exec 3<> <(:)
until [[ -e go ]]; do read -r -t 0.5 -u 3; done
echo "$SLURM_PROCID" >>saved
TASK
chmod +x task

for nodes in 1 2; do
  mkdir $nodes && cd $nodes || exit
  start_job -N$nodes -n2 <<<'glaunch ../task'
  await has_lines 2 ready
  scancel --signal=USR1 "$job"
  await has_lines 2 usr1
  scancel "$job"
  await has_lines 2 term
  sleep 3 # in which a second signal, or a kill, would come
  touch go
  await queue_is_empty
  for file in usr1 term saved; do check "$file on $nodes nodes" '0 1' "$(words <$file)"; done
  cd ..
done
finish
