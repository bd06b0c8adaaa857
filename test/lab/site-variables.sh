#!/usr/bin/env bash
# shellcheck disable=SC2016,SC2154
# Tasks get what Slurm and its plugins add to a step on their own node, under the caller's changes.
# shellcheck source=test/lab/alike.bash
source "$LAB/alike.bash"

cat >steps <<'STEPS'
#!/usr/bin/env bash
show() { "$run" -l "$@" /bin/sh -c 'echo $SLURM_JOB_USER $SLURM_JOB_UID $TMPDIR $PLUGIN_NODE $PLUGIN_DEFAULT ${FIRST-unset} ${SLURM_JOB_END_TIME:+end}' | sort; }
{
  FIRST=1 show
  show
  TMPDIR=/var/tmp PLUGIN_DEFAULT=own show
  show --export=NONE
  "$run" -l printenv PLUGIN_SCRATCH | sort
} >"$run.out"
STEPS
chmod +x steps
under() { "$@" ./steps >/dev/null && cat "$run.out"; }
alike 'under salloc' '1: root 0 /tmp n2 site unset' under salloc -Q -N2
alike 'under salloc, on one node' '0: root 0 /var/tmp n2 own unset' under salloc -Q -w n2
alike 'under sbatch' '1: root 0 /tmp n2 site unset' under submit -N2
finish
