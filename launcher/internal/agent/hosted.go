package agent

// This file is the agent's end of a share.

import (
	"cmp"
	"hash/fnv"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	share "glaunch/launcher/internal/node"
	"glaunch/launcher/internal/process"
	"glaunch/launcher/internal/wire"
)

// TermSpread is how far apart the job's SIGTERM may reach the script and the agent. A share waits that
// long before it obeys a launcher's SIGTERM or death, since either may be an echo of the job's.
const TermSpread = 4 * signalSpread

type hostedShare struct {
	link     *wire.Link
	mark     uint64
	killWait time.Duration
	tasks    share.Handle
	outputs  credit
	orphaned chan struct{} // the launcher is gone
	ended    chan struct{}
	inGrace  atomic.Bool // the tasks have had the job's SIGTERM
	doom     sync.Once
}

func (a *agent) hostShare(link *wire.Link) {
	var spec share.Spec
	if link.Receive(&spec) != nil {
		return
	}
	spec.Mark = NodeMark(spec.Mark, a.node.Name)
	localize(&spec, cmp.Or(link.PeerAddress(), a.address))
	h := &hostedShare{
		link: link, mark: spec.Mark, killWait: spec.KillWait,
		outputs: make(credit, window), orphaned: make(chan struct{}), ended: make(chan struct{}),
	}
	a.mutex.Lock()
	h.tasks = a.host.Start(spec, a.stateDir, h.report)
	a.shares[h] = true
	a.mutex.Unlock()

	h.obey()
	h.outliveLauncher()

	a.mutex.Lock()
	defer a.mutex.Unlock()
	delete(a.shares, h)
}

// NodeMark turns a step's mark into the one that its processes carry on a node, and back. Nodes can
// share a kernel, as containers and test clusters do, and an agent must find only its own.
func NodeMark(mark uint64, node string) uint64 {
	if mark == 0 {
		return 0
	}
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(node))
	return mark ^ uint64(hash.Sum32())
}

// localize replaces what the caller's environment says of the caller's node, as Slurm's daemon would.
func localize(spec *share.Spec, launcherAddress string) {
	if launcherAddress != unknownAddress {
		spec.Env = append(spec.Env, "SLURM_LAUNCH_NODE_IPADDR="+launcherAddress)
	}
	for _, name := range [...]string{"SLURM_TOPOLOGY_ADDR", "SLURM_TOPOLOGY_ADDR_PATTERN"} {
		if value, found := os.LookupEnv(name); found {
			spec.Env = append(spec.Env, name+"="+value)
		}
	}
	for index := range spec.Programs {
		program := &spec.Programs[index]
		if dir, _ := process.Getenv(program.Env, "TMPDIR"); dir != "" && !isUsable(dir) {
			program.Env = append(program.Env, "TMPDIR=/tmp")
		}
	}
}

func isUsable(dir string) bool {
	return dir[0] != '/' || os.MkdirAll(dir, 0o700) == nil && unix.Access(dir, unix.W_OK|unix.X_OK) == nil
}

func (h *hostedShare) report(report share.Report) {
	if report.Kind == share.Ended {
		close(h.ended)
	}
	if report.Kind != share.Output || h.outputs.take(h.orphaned) {
		h.link.Send(&upward{&report})
	}
}

// obey passes on the launcher's orders until it hangs up.
func (h *hostedShare) obey() {
	inputs := make(chan share.Order, window)
	defer close(inputs)
	go func() {
		for input := range inputs {
			h.tasks.Send(input)
			h.link.Send(&upward{})
		}
	}()
	for {
		var message downward
		switch err := h.link.Receive(&message); {
		case err != nil:
			return
		case message.Order == nil:
			h.outputs.giveBack()
		case message.Order.Kind == share.Input:
			inputs <- *message.Order
		case message.Order.Kind == share.Terminate && message.Order.Signal == unix.SIGTERM:
			time.AfterFunc(TermSpread, h.terminateOnce)
		default:
			h.tasks.Send(*message.Order)
		}
	}
}

func (h *hostedShare) terminateOnce() {
	if !h.inGrace.Load() {
		h.tasks.Send(share.Order{Kind: share.Terminate, Signal: unix.SIGTERM})
	}
}

func (h *hostedShare) kill() { h.tasks.Send(share.Order{Kind: share.Kill}) }

func (h *hostedShare) outliveLauncher() {
	h.link.Close()
	close(h.orphaned)
	h.end()
}

// end returns when the tasks are gone. Those in their grace period keep it.
func (h *hostedShare) end() {
	select {
	case <-h.ended:
	case <-time.After(TermSpread):
	}
	if !h.inGrace.Load() {
		h.kill()
	}
	<-h.ended
}

// jobSignal gives the tasks one of Slurm's signals, unless they have had it from Slurm.
func (h *hostedShare) jobSignal(signal jobSignal) {
	order := share.Order{Kind: share.Signal, Signal: signal.number}
	if signal.number == syscall.SIGTERM {
		order.Kind = share.Terminate
		h.doom.Do(h.beginGrace)
	}
	if !signal.everyone {
		h.tasks.Send(order)
	}
}

func (h *hostedShare) beginGrace() {
	h.inGrace.Store(true)
	time.AfterFunc(h.killWait, h.kill)
	h.link.Send(&upward{&share.Report{Kind: share.Terminating}})
}

func (a *agent) hosted() (shares []*hostedShare) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for hosted := range a.shares {
		shares = append(shares, hosted)
	}
	return shares
}

func (a *agent) sweep(link *wire.Link) {
	var mark uint64
	if link.Receive(&mark) != nil {
		return
	}
	mark = NodeMark(mark, a.node.Name)
	for _, hosted := range a.hosted() {
		if hosted.mark == mark {
			hosted.end()
		}
	}
	failure := textOf(process.Sweep(mark))
	link.Send(&failure)
	link.Finish()
}
