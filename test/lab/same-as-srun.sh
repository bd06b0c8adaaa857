#!/usr/bin/env bash
# shellcheck disable=SC2016
# An unchanged script prints the same with srun and with glaunch under that name.
#SBATCH -N3 --ntasks-per-node=2 --threads-per-core=1
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

script() {
  local probe='echo $SLURM_PROCID $SLURM_LOCALID $SLURM_NODEID $SLURM_NTASKS $SLURMD_NODENAME $(hostname) $SLURM_STEP_NODELIST \
    $SLURM_STEP_TASKS_PER_NODE $SLURM_TOPOLOGY_ADDR $SLURM_JOB_ID $(grep Cpus_allowed_list /proc/self/status)'
  srun sh -c "$probe" | sort
  srun -m cyclic -l sh -c "$probe" | sort
  srun -N2 -n2 -c2 -w 'n[2-3]' sh -c "$probe" | sort
  (umask 027 && ulimit -Sn 333 && cd /usr && GREETING='a b' srun -n3 bash -c 'echo "$(umask) $(ulimit -Sn) $PWD $GREETING"')
  TMPDIR=/tmp/made/$1 srun -n3 sh -c 'test -d "$TMPDIR" && echo scratch'
  srun -n3 -l printenv SLURM_LAUNCH_NODE_IPADDR | sort
  echo input | srun -n3 -l cat | sort
  srun sh -c 'exit $SLURM_PROCID' 2>/dev/null
  echo "status $?"
  srun -n3 -o "$1-%N-%t" hostname
  cat "$1"-n*
}

check 'the same output' "$(script real)" "$(PATH=$BIN/srun-link:$PATH script ours)"
check 'the version' 'slurm 26.05.3' "$("$BIN/srun-link/srun" --version)"
finish
