package local

import (
	"testing"

	"glaunch/test/harness"
)

func TestTasksOnTheRealKernel(t *testing.T) {
	harness.RunCases(t, nil, []harness.Case{
		{"the kernel shows the planned CPUs", `
			glaunch -n2 -O --cpu-bind=threads sh -c 'grep -c "Cpus_allowed_list:.$GLAUNCH_CPUS$" /proc/self/status'`, "1\n1"},
		{"asking for an allocation is refused", `glaunch -p big touch ran 2>&1 | grep -c sbatch; ls`, "1"},
		{"no descriptor of the caller leaks", `glaunch sh -c 'ls /proc/$$/fd' 7</dev/null | xargs`, "0 1 2"},
		{"no signal is blocked or ignored", `trap '' INT QUIT TSTP; glaunch grep -cE '^Sig(Blk|Ign):.0{8}[08]0{7}$' /proc/self/status`, "2"},
		{"the timers are the caller's", `echo 70000 >/proc/$$/timerslack_ns; glaunch cat /proc/self/timerslack_ns`, "70000"},
		{"no pending signal is needed", `ulimit -i 0; glaunch echo ran`, "ran"},
		{"nohup is respected", `nohup glaunch sh -c 'kill -HUP $PPID $$; echo lived'`, "lived"},
		{"a large machine's runtime leaves no trace", `GOMAXPROCS=256 glaunch env | grep GOMAXPROCS`, "GOMAXPROCS=256"},
		{"the caller's own children are spared", `(sleep 60 & echo $! >pid; exec glaunch sh -c 'sleep 60 &'); lives pid && kill $(cat pid) && echo spared`, "spared"},
	})
}
