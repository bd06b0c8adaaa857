package rehearsal

// This file runs many real steps while launchers are killed, and lets the tasks prove that no CPU was held twice.

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"glaunch/test/harness"
)

const (
	stressSteps     = 1000
	stressLaunchers = 12
)

// stressTask locks a file for each of its CPUs. A child that has left the session keeps the locks
// until it is killed, so a lock is free only once all of the last step's processes are gone.
const stressTask = `
IFS=,
for run in $GLAUNCH_CPUS; do
	for ((cpu = ${run%-*}; cpu <= ${run#*-}; cpu++)); do
		exec {lock}>"$SLURMD_NODENAME.$cpu"
		flock --nonblock --conflict-exit-code 99 $lock
		[ $? != 99 ] || echo "step $SLURM_STEP_ID found $SLURMD_NODENAME:$cpu in use" >>conflicts
	done
done
setsid sleep 100 >/dev/null 2>&1 &
echo up
[ "$1" != linger ] || wait`

type stressJob struct {
	t                       *testing.T
	ctx                     context.Context
	bin, dir                string
	finished, killedRunning atomic.Int32
}

func TestLedgerStress(t *testing.T) {
	harness.Slow(t)
	harness.Need(t, "flock", "setsid")
	job := &stressJob{t: t, bin: harness.Bin(t), dir: t.TempDir()}
	var cancel context.CancelFunc
	job.ctx, cancel = context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	var next atomic.Int32
	var launchers sync.WaitGroup
	for range stressLaunchers {
		launchers.Go(func() {
			for step := next.Add(1); step <= stressSteps && !t.Failed(); step = next.Add(1) {
				job.step(rand.New(rand.NewPCG(1, uint64(step))))
			}
		})
	}
	launchers.Wait()
	job.check()
}

func (j *stressJob) command(program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(j.ctx, filepath.Join(j.bin, program), args...)
	command.Dir, command.WaitDelay = j.dir, time.Second
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "GLAUNCH_CLUSTER=nodes=2,cores=4", "GLAUNCH_STATE_DIR=" + j.dir + "/state"}
	return command
}

func (j *stressJob) launcher(shape, ending string) *exec.Cmd {
	return j.command("glaunch", append(strings.Fields(shape), "-Q", "bash", "-c", stressTask, "task", ending)...)
}

func (j *stressJob) step(random *rand.Rand) {
	shapes := []string{"-n1 -c1", "-n1 -c1", "-n1 -c1", "-n1 -c1", "-n1 -c1 -w n2", "-n1 -c2", "-N2 -n2 -c1", "-N1 -n1"}
	shape := shapes[random.IntN(len(shapes))]
	switch fate := random.IntN(10); fate {
	case 0:
		j.killOnceRunning(j.launcher(shape, "linger"))
	case 1, 2: // as it starts and books, or at any time
		j.killAfter(j.launcher(shape, "end"), time.Duration(random.Int64N(int64(fate*fate*fate)*int64(15*time.Millisecond))))
	default:
		if output, err := j.launcher(shape, "end").CombinedOutput(); err != nil {
			j.t.Errorf("glaunch %s: %v: %s", shape, err, output)
		}
		j.finished.Add(1)
	}
}

func (j *stressJob) killAfter(launcher *exec.Cmd, delay time.Duration) {
	if err := launcher.Start(); err != nil {
		j.t.Error(err)
		return
	}
	defer time.AfterFunc(delay, func() { _ = launcher.Process.Kill() }).Stop()
	_ = launcher.Wait()
}

func (j *stressJob) killOnceRunning(launcher *exec.Cmd) {
	output, err := launcher.StdoutPipe()
	if err == nil {
		err = launcher.Start()
	}
	if err != nil {
		j.t.Error(err)
		return
	}
	if bufio.NewScanner(output).Scan() {
		j.killedRunning.Add(1)
	}
	_ = launcher.Process.Kill()
	_ = launcher.Wait()
}

// check ends with a step on all CPUs, which shows that nothing is left booked or running.
func (j *stressJob) check() {
	output, err := j.launcher("--immediate -N2 -n2", "end").CombinedOutput()
	steps, _ := j.command("glaunchctl", "steps", "--json").CombinedOutput()
	conflicts, _ := os.ReadFile(j.dir + "/conflicts")
	if got := fmt.Sprint(err, " ", string(output), string(steps), string(conflicts)); got != "<nil> up\nup\n[]\n" {
		j.t.Errorf("the job ended with\n%s", got)
	}
	if j.finished.Load() < stressSteps/2 || j.killedRunning.Load() < stressSteps/20 {
		j.t.Errorf("only %d steps finished, and %d were killed as they ran", j.finished.Load(), j.killedRunning.Load())
	}
}
