#!/usr/bin/env bash
# shellcheck disable=SC2016
# A job that starts, lists, signals, cancels and looks up steps, with whichever commands are on PATH.
# shellcheck source=test/lab/stand-ins.bash
source "$LAB/stand-ins.bash"
J=$SLURM_JOB_ID

show() {
  echo "\$ $*"
  "$@" 2>&1
  echo "[$?]"
}
has_started() { [[ $(sacct -nPX -j "$J" -o state) == RUNNING ]]; }
has_measured() { [[ $(sstat -nP -j "$J.7" -o maxrss --noconvert 2>/dev/null) -gt 40000000 ]]; }
is_after() { (($(date +%s) > $1)); }

{
  srun --overlap -N2 -n2 -J a_rather_long_step_name true
  srun --overlap -N1 -n1 -w n2 /bin/sh -c 'exit 3'
  srun --overlap -N1 -n2 -w n1 -J segv sh -c 'kill -SEGV $$'
  srun --overlap -N1 -n1 -w n1 -J high sh -c 'exit 137'
  srun --overlap -N1 -n1 -w n1 -J 'no such' /no/such
} 2>/dev/null
start victim --overlap -N1 -n1 -w n2
victim=$!
start survivor --overlap -N1 -n1 -w n1 -c1 --exact --mem=50 -t 90
survivor=$!
srun --overlap -N2 -n2 -J large python3 -c 'import os, time; kept = b"x" * (40_000_000 * int(os.environ["SLURM_PROCID"])); time.sleep(600)' 2>/dev/null &
large=$!
await has_measured
await is_in_state "$J.7" 'RUNNING|0:0'
await has_started

show squeue -s
show squeue -sh -j "$J" -l
show squeue -s "$J.5,$J.7,$J.99"
show squeue --steps="$J.0"
show squeue -s -w n2 --me --name=large
show squeue -s -S -j -o 'a %8i|%.20j|%3j|%A %l %N %u %U %P %S'
show squeue -s -S l,-i -o %all
show squeue -s -O 'stepid:12,stepname:.6|,stepstate,numtasks:0 ,nodes:|,jobid,cluster'
show squeue -h -o '%j %T'

show sstat -j "$J" -o jobid,ntasks,nodelist
show sstat -a -j "$J" -n -p -o jobid,ntasks
show sstat "$J.7,$J.batch" --format=JobID%-11,MaxRSSNode%4,MaxRSSTask
show sstat -j "$J.7" -P -o jobid,maxrss,averss,avecpu
show sstat -j "$J.0" -P
show sstat -j "$J.7" -o jobname

{ scancel -s USR1 "$J.5"; scancel --signal=TERM "$J.6"; } 2>/dev/null # 22.05 reports an error although it works
await test -s victim.got -a -s survivor.got
show scancel --name=another "$J.5"
show scancel -s USR1 "$J.0"
show scancel -s BOGUS "$J.5"
show scancel "$J.99"
show scancel "$J.5,$J.7"
for pid in "$victim" "$large"; do wait "$pid"; echo "status $?"; done
show cat victim.got survivor.got
await is_in_state "$J.5" 'CANCELLED by 0|0:9'
await is_in_state "$J.7" 'CANCELLED by 0|0:9'
await is_after "$(date +%s)" # --state lists the steps that ended within this second too
show squeue -s -h -o '%i %j'

show sacct -j "$J"
show sacct -j "$J" -b -p
show sacct -nP -j "$J.1,$J.batch,$J.6,$J.99" --format=jobidraw,jobname,nodelist,nnodes,ntasks,ncpus,cluster,start,end,elapsed,timelimit
show sacct -j "$J.7" -o 'jobid%-9,jobname%-3,ntasks%1,elapsed%3,start,state%20,exit,maxrssnode,maxrsstask' -o maxrss -P --delimiter=';'
show sacct -j "$J.7" -o 'jobid%-9,jobname%-3,ntasks%1,elapsed%3,start%10,state%20,exit,maxrssnode,maxrsstask,nodelist%4'
show sacct -j "$J.6" -n -o alloctres%40 --units=G
show sacct -j "$J" --name=victim
show sacct -j "$J" --name=lookup -N n2 -b
show sacct -s R -b --name=lookup
show sacct -j "$J" -X -b
show sacct -j "$J" -o bogus
touch survivor.go
wait "$survivor"
await is_in_state "$J.6" 'FAILED|3:0'
