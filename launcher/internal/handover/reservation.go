package handover

// This file keeps a step of the real srun apart from glaunch's. Slurm picks that step's cores
// itself, so whole nodes are booked, by a detached process that waits for srun's end.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/codec"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/lockfile"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/process"
	"glaunch/launcher/internal/statedir"
)

// Mode is the first argument that makes glaunch the holder of a reservation.
const Mode = "--glaunch-reservation"

// The holder gets the gate's lock, and says on a pipe why it has failed, or closes it.
const (
	gateDescriptor = 3 + iota
	verdictDescriptor
)

// reservation is an order to book resources for as long as someone shares the lock on Path.
type reservation struct {
	Path      string
	Requests  []engine.Request // none means all of the job
	Command   []string
	ParentKey process.StepKey
	Patience  *time.Duration
}

// reserve waits until the step may run, and returns srun's arguments.
func (c Call) reserve() ([]string, error) {
	requests := c.requests()
	if len(requests) > 0 && !slices.ContainsFunc(requests, func(r engine.Request) bool { return r.Sharing == engine.Booked }) {
		return c.Args, nil
	}
	dir, err := statedir.Open(c.Env, "job-"+c.Env.LeaderID()+".handed."+c.Env.NodeName())
	if err != nil {
		return nil, err
	}
	// Steps that take parts of nodes share one reservation. Slurm keeps those apart, and they may need each other.
	order := reservation{Path: dir + "/reservation", Command: c.Args, ParentKey: process.OwnStep(), Patience: c.Invocation.Step.Immediate}
	if len(requests) != 1 || !takesWholeNodes(requests[0]) {
		_, err := order.join(c.Supervisor)
		return c.Args, err
	}
	order.Path, order.Requests = order.Path+"-"+strconv.Itoa(os.Getpid()), requests
	nodes, err := order.join(c.Supervisor)
	if len(requests[0].Hosts) > 0 { // they are all named already
		return c.Args, err
	}
	return append([]string{"--nodelist=" + nodes}, c.Args...), err
}

// requests reads past the options of site plugins, as far as they are written --name=value.
func (c Call) requests() (requests []engine.Request) {
	invocation, args := c.Invocation, c.Args
	for invocation.Unknown != nil {
		index := slices.IndexFunc(args, c.isUnknownOption)
		if index < 0 {
			return nil
		}
		var err error
		args = slices.Delete(slices.Clone(args), index, index+1)
		if invocation, err = options.Parse(args, c.Env); err != nil {
			return nil
		}
	}
	for _, component := range invocation.Components {
		requests = append(requests, component.Request)
	}
	return requests
}

func (c Call) isUnknownOption(arg string) bool {
	if !strings.HasPrefix(arg, "--") || !strings.Contains(arg, "=") {
		return false
	}
	alone, err := options.Parse([]string{arg, "true"}, c.Env)
	return err == nil && alone.Unknown != nil
}

// takesWholeNodes also wants the nodes to be ours to choose, or all named.
func takesWholeNodes(r engine.Request) bool {
	return !r.Exact && !r.CPUsPerTask.Given() && !r.GPUs.CPUsPerGPU.Given() && r.Relative == nil &&
		r.Distribution.Nodes != engine.Arbitrary && (len(r.Hosts) == 0 || len(r.Hosts) >= max(r.MinNodes.Value, r.MaxNodes) || len(r.Hosts) == r.Tasks.Value)
}

// join uses the reservation or has it made, and returns its nodes. The share in its lock passes to srun.
func (r reservation) join(supervisor *process.Supervisor) (nodes string, err error) {
	gate, err := lockfile.Lock(r.Path+".gate", lockfile.Exclusive)
	if err != nil {
		return "", err
	}
	defer func() { _ = gate.Close() }()
	user, err := lockfile.Lock(r.Path, lockfile.Shared)
	if err != nil {
		return "", err
	}
	defer func() { _ = user.Close() }()
	booked, standing := lockfile.ReadLive(r.Path + ".nodes")
	if !standing {
		failure, err := r.startHolder(supervisor, gate)
		if booked, standing = lockfile.ReadLive(r.Path + ".nodes"); !standing {
			return "", cmp.Or(err, errors.New(cmp.Or(failure, "glaunch "+Mode+" has died")))
		}
	}
	_, err = unix.Dup(int(user.Fd())) // a duplicate stays open across exec
	return string(booked), err
}

func (r reservation) startHolder(supervisor *process.Supervisor, gate *os.File) (failure string, err error) {
	verdict, verdictEnd, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer verdict.Close()
	err = supervisor.StartDaemon(Mode, codec.Encode(nil, &r), gate, verdictEnd)
	_ = verdictEnd.Close()
	said, _ := io.ReadAll(verdict)
	return string(said), err
}

// Hold is the detached process that keeps a reservation until its last user has ended.
func Hold() error {
	gate, verdict := os.NewFile(gateDescriptor, "gate"), os.NewFile(verdictDescriptor, "verdict")
	var r reservation
	input, _ := io.ReadAll(os.Stdin) // a short input does not decode
	if err := codec.Decode(input, &r); err != nil {
		return fmt.Errorf("%s is for glaunch's own use: %w", Mode, err)
	}
	inUse, unused := context.WithCancel(context.Background())
	last := make(chan *os.File, 1)
	go func() {
		lock, _ := lockfile.Lock(r.Path, lockfile.Exclusive) // keeps new users out until the reservation is released
		unused()
		last <- lock
	}()
	release, err := r.book(inUse)
	if err != nil {
		_, _ = verdict.WriteString(err.Error()) // the starter may have been killed
		return err
	}
	_, _ = verdict.Close(), gate.Close()
	lock := <-last
	release()
	return lock.Close()
}

func (r reservation) book(ctx context.Context) (release func(), err error) {
	j, err := job.Find(os.LookupEnv, process.NewSupervisor(), job.Launch)
	if err != nil {
		return nil, err
	}
	books, err := j.OpenLedger()
	if err != nil {
		return nil, err
	}
	booking, err := books.Book(ctx, r.request(j.Allocation), func(string) {})
	if err != nil {
		return nil, err
	}
	names := make([]string, len(booking.Plan.Nodes))
	for index, node := range booking.Plan.Nodes {
		names[index] = node.Node
	}
	sign, err := lockfile.Publish(r.Path+".nodes", []byte(hostlist.Compress(names)))
	return func() {
		_ = sign.Close()
		_ = books.Release(booking.StepID, ledger.Outcome{}) // our exit frees it too
		if r.Requests != nil {
			_, _, _ = os.Remove(r.Path), os.Remove(r.Path+".gate"), os.Remove(r.Path+".nodes")
		}
	}, err
}

func (r reservation) request(job engine.Allocation) ledger.BookingRequest {
	step := ledger.BookingRequest{
		Allocation: job, Requests: r.Requests, Name: "srun", Command: r.Command,
		Key: process.NewStepKey(), ParentKey: r.ParentKey, Patience: r.Patience,
	}
	if r.Requests == nil {
		step.Allocation.Nodes = slices.Clone(job.Nodes)
		for index := range step.Allocation.Nodes {
			step.Allocation.Nodes[index].HetGroup = 0
		}
		all := engine.Count{Value: len(job.Nodes)}
		step.Requests = []engine.Request{{MinNodes: all, Tasks: all, Whole: true, GPUs: engine.GPURequest{None: true}}}
	}
	return step
}
