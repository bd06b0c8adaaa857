#!/usr/bin/env bash
# shellcheck disable=SC2016,SC2154
# The site's prologs and epilogs run for each step and each task.
#SBATCH -N2 -n4
# shellcheck source=test/lab/alike.bash
source "$LAB/alike.bash"

hooks() { HOOK_LOG=$PWD/$run.hooks$1 $run "${@:2}" sh -c 'echo task >>"$HOOK_LOG"' && cat "$run.hooks$1"; }
alike "SrunProlog and SrunEpilog, in the step that starts the agents" $'hook n1\ntask\nhook n1' hooks 1 -N1 -n1 -w n2
alike '--prolog=none' $'task\nhook n1' hooks 2 -N1 -n1 --prolog=none

exports() { env UNWANTED=1 "$@" "$run" -l sh -c 'echo $SCRATCH $SEARCH_PATH ${UNWANTED-gone}' | sort; }
alike "TaskProlog's exports" '3: /local/n2/3 :site:site gone' exports
alike "on top of the caller's" 'own:site' exports SEARCH_PATH=own

prints() { GREETING=hello $run -l echo task | sort; }
alike 'its prints' '2: hello 2' prints

refuses() { REFUSED=1 $run -n2 echo ran 2>/dev/null || echo failed; }
alike 'its failure' failed refuses

beside() { $run --task-prolog="$PWD/own" printenv SEARCH_PATH; }
printf '#!/bin/sh\necho "export SEARCH_PATH=$SEARCH_PATH:user"\n' >own && chmod +x own
alike "the user's prolog follows it" :site:user beside

epilogs() { EPILOG_LOG=$PWD/$run.epilogs $run sh -c 'exit $SLURM_PROCID' 2>/dev/null; sort "$run.epilogs"; }
alike 'TaskEpilog, also after a failure' 'epilog 3 n2' epilogs

appends() { echo old >"$run.log" && $run -N1 -n1 -o "$run.log" "$@" echo new && xargs <"$run.log"; }
alike 'JobFileAppend' 'old new' appends
alike 'and --open-mode over it' new appends --open-mode=truncate
finish
