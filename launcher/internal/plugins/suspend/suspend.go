// Package suspend stops the tasks of a suspended job where Slurm stops only its own task's process group, as under proctrack/pgid.
package suspend

import (
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

const (
	pause = 200 * time.Millisecond
	// warning is how long after its SIGTSTP Slurm may send the SIGSTOP. A SIGTSTP alone comes from scancel.
	warning = 15 * time.Second
)

// Node is the whole plugin.
func Node() node.Plugin {
	return node.Plugin{Name: "suspend", Prepare: func(t *node.Tasks) (*node.Hooks, error) {
		if t.Host.Echo == 0 { // no job's signal comes here
			return nil, nil
		}
		return &node.Hooks{OnJobSignal: func(signal protocol.Signal) {
			if signal.Number == unix.SIGTSTP && signal.Source == protocol.FromShim {
				go followShim(t)
			}
		}}, nil
	}}
}

// followShim keeps the step's processes stopped for as long as Slurm keeps the shim so.
func followShim(t *node.Tasks) {
	deadline := time.Now().Add(warning)
	for !shimIsStopped() {
		if !t.Pause(pause) || time.Now().After(deadline) {
			return
		}
	}
	signalAll(t, unix.SIGSTOP)
	signalAll(t, unix.SIGSTOP) // for those that were forked meanwhile
	for shimIsStopped() && t.Pause(pause) {
		continue
	}
	signalAll(t, unix.SIGCONT)
}

func shimIsStopped() bool {
	shim, _ := process.ReadStat("/proc/" + strconv.Itoa(os.Getppid()) + "/stat")
	return shim.State == 'T'
}

func signalAll(t *node.Tasks, number syscall.Signal) {
	t.Supervisor.SignalStrays(t.Tracker, nil, number)
}
