#!/usr/bin/env bash
# One script prints the same with Slurm's commands and with the stand-ins, apart from times and measured use.
# shellcheck source=test/lab/stand-ins.bash
source "$LAB/stand-ins.bash"

# transcript FOLDER: runs the job, and looks at it again once it has ended.
transcript() (
  mkdir "$1" && cd "$1" || exit
  job=$(sbatch --parsable -N2 --exclusive -J lookup -o out "$LAB/look-up-steps.bash")
  await queue_is_empty
  await is_in_state "$job.batch" 'COMPLETED|0:0'
  sacct -j "$job" -o jobid,jobname,state,exitcode,ntasks,nodelist >>out
  sed -E "s/$job/JOB_/g; s/[0-9-]{10}T[0-9:]{8}/DATE/g; s/ +[0-9]+:[0-9]{2} n/ TIME n/; s/\|[0-9]:[0-9]{2}\|n/|TIME|n/
    s/00:0[0-9]:[0-9]{2}/SPAN/g; s/([|;])[0-9.]+[KM]/\1SIZE/g; s/[0-9]{4}-[0-9-]{5}/DAY/" out
)

transcript slurm >slurm.txt
use_stand_ins
transcript glaunch >glaunch.txt
check 'the difference' '' "$(diff -U3 slurm.txt glaunch.txt)"
mentions 'the reference' $'JOB_.5|CANCELLED by 0|0:9|\nJOB_.6|RUNNING|0:0|' "$(<slurm.txt)"
check 'all that the scripts waited for' '' "$(grep -h FAILED: slurm.txt glaunch.txt)"
finish
