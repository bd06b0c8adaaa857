package job

// This file keeps a step of the real srun apart from glaunch's. Slurm picks that step's cores
// itself, so whole nodes are booked, by a detached process that waits for srun's end.

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/agent"
	"glaunch/launcher/internal/codec"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/lockfile"
	share "glaunch/launcher/internal/node"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/process"
)

const (
	fenceFlag = "--glaunch-fence"
	// commonFence is shared by all steps that take parts of nodes. Slurm keeps those apart, and they may need each other.
	commonFence = "/handed"
)

// fence is an order to book resources for as long as someone shares the lock on Path.
type fence struct {
	Path      string
	Requests  []engine.Request // none means all of the job
	Command   []string
	ParentKey uint64
	Patience  *time.Duration
}

// fence waits until the step may run, and returns srun's arguments.
func (h handOver) fence() ([]string, error) {
	requests := h.requests()
	if len(requests) > 0 && !slices.ContainsFunc(requests, func(r engine.Request) bool { return r.Sharing == engine.Booked }) {
		return h.args, nil
	}
	j := &Job{env: h.env, purpose: attaching}
	if err := j.enterSlurm(); err != nil {
		return nil, err
	}
	order := fence{Path: j.StateDir + commonFence, Command: h.args, ParentKey: process.OwnMark(), Patience: h.invocation.Step.Immediate}
	if len(requests) != 1 || !takesWholeNodes(requests[0]) {
		_, err := order.raise()
		return h.args, err
	}
	order.Path, order.Requests = order.Path+"-"+strconv.Itoa(os.Getpid()), requests
	nodes, err := order.raise()
	if len(requests[0].Hosts) > 0 { // they are all named already
		return h.args, err
	}
	return append([]string{"--nodelist=" + nodes}, h.args...), err
}

// requests reads past the options of site plugins, as far as they are written --name=value.
func (h handOver) requests() (requests []engine.Request) {
	invocation, args := h.invocation, h.args
	for invocation.Unknown != nil {
		index := slices.IndexFunc(args, func(arg string) bool {
			name, _, hasValue := strings.Cut(arg, "=")
			return hasValue && strings.HasPrefix(name, "--") && strings.Contains(invocation.Unknown.Error(), name)
		})
		if index < 0 {
			return nil
		}
		var err error
		args = slices.Delete(slices.Clone(args), index, index+1)
		if invocation, err = options.Parse(args, h.env); err != nil {
			return nil
		}
	}
	for _, component := range invocation.Components {
		requests = append(requests, component.Request)
	}
	return requests
}

// takesWholeNodes also wants the nodes to be ours to choose, or all named.
func takesWholeNodes(r engine.Request) bool {
	return !r.Exact && !r.CPUsPerTask.Given() && !r.GPUs.CPUsPerGPU.Given() && r.Relative == nil &&
		r.Distribution.Nodes != engine.Arbitrary && (len(r.Hosts) == 0 || len(r.Hosts) >= max(r.MinNodes.Value, r.MaxNodes) || len(r.Hosts) == r.Tasks.Value)
}

// raise joins the fence or has it put up, and returns its nodes. The share in its lock passes to srun.
func (f fence) raise() (nodes string, err error) {
	gate, err := lockfile.Lock(f.Path+".gate", lockfile.Exclusive)
	if err != nil {
		return "", err
	}
	defer func() { _ = gate.Close() }()
	user, err := lockfile.Lock(f.Path, lockfile.Shared)
	if err != nil {
		return "", err
	}
	defer func() { _ = user.Close() }()
	booked, standing := lockfile.ReadLive(f.Path + ".nodes")
	if !standing {
		if err := agent.Detach(process.NewSupervisor(), fenceFlag, codec.Encode(nil, &f), gate); err != nil {
			return "", err
		}
		booked, _ = lockfile.ReadLive(f.Path + ".nodes")
	}
	_, err = unix.Dup(int(user.Fd())) // a duplicate stays open across exec
	return string(booked), errors.Join(err, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0))
}

func runFence() {
	starter := agent.Inherit()
	var f fence
	if err := codec.Decode(starter.Input, &f); err != nil {
		starter.Report(err)
		return
	}
	inUse, unused := context.WithCancel(context.Background())
	last := make(chan *os.File, 1)
	go func() {
		lock, _ := lockfile.Lock(f.Path, lockfile.Exclusive) // keeps new users out until the fence is down
		unused()
		last <- lock
	}()
	takeDown, err := f.putUp(inUse)
	starter.Report(err)
	if _ = starter.Lock.Close(); err == nil {
		lock := <-last
		takeDown()
		_ = lock.Close()
	}
}

func (f fence) putUp(ctx context.Context) (takeDown func(), err error) {
	j, err := Open(os.LookupEnv, share.NewHost())
	if err != nil {
		return nil, err
	}
	booking, err := j.Ledger.Book(ctx, f.application(j.Allocation), func(string) {})
	if err != nil {
		return nil, err
	}
	names := make([]string, len(booking.Plan.Nodes))
	for index, node := range booking.Plan.Nodes {
		names[index] = node.Node
	}
	sign, err := lockfile.Publish(f.Path+".nodes", []byte(hostlist.Compress(names)))
	return func() {
		_ = sign.Close()
		_ = j.Ledger.Release(booking.StepID, ledger.Outcome{}) // our exit frees it too
		if f.Requests != nil {
			_, _, _ = os.Remove(f.Path), os.Remove(f.Path+".gate"), os.Remove(f.Path+".nodes")
		}
	}, err
}

func (f fence) application(job engine.Allocation) ledger.BookingRequest {
	step := ledger.BookingRequest{
		Allocation: job, Requests: f.Requests, Name: "srun", Command: f.Command,
		Key: process.NewMark(), ParentKey: f.ParentKey, Patience: f.Patience,
	}
	if f.Requests == nil {
		step.Allocation.Nodes = slices.Clone(job.Nodes)
		for index := range step.Allocation.Nodes {
			step.Allocation.Nodes[index].HetGroup = 0
		}
		all := engine.Count{Value: len(job.Nodes)}
		step.Requests = []engine.Request{{MinNodes: all, Tasks: all, Whole: true, GPUs: engine.GPURequest{None: true}}}
	}
	return step
}
