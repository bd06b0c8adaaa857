package handover

// This file keeps a step of the real srun apart from glaunch's. Slurm picks that step's cores
// itself, so whole nodes are booked: its own if glaunch can choose them, and else all of the job's.
// Steps of the second kind share one reservation, which a detached process holds until the last has ended.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/lockfile"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/statedir"
)

// Mode is the first argument that makes glaunch the holder of a reservation.
const Mode = "--glaunch-reservation"

// The holder gets the gate's lock, and says on a pipe why it has failed, or closes it.
const (
	gateDescriptor = 3 + iota
	replyDescriptor
)

// reservation is an order to book all of the job for as long as someone shares the lock on Path.
type reservation struct {
	Path      string
	ParentKey process.StepKey
	Patience  *time.Duration
}

// reserveAll waits until the job is free of glaunch's steps. Slurm keeps those that share the reservation apart, and they may need each other.
func (c Call) reserveAll() error {
	dir, err := statedir.Open(c.Env, "job-"+c.Env.LeaderID()+".handed."+c.Env.NodeName())
	if err != nil {
		return err
	}
	return reservation{Path: dir + "/reservation", ParentKey: process.OwnStep(), Patience: c.Invocation.Step.Immediate}.join(c.Supervisor)
}

// understood reads past the options of site plugins, as far as they are written --name=value. It is nil if that fails.
func (c Call) understood() *options.Invocation {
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
	return invocation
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

// join uses the reservation or has it made. The share in its lock passes to srun.
func (r reservation) join(supervisor *process.Supervisor) error {
	gate, err := lockfile.Lock(r.Path+".gate", lockfile.Exclusive)
	if err != nil {
		return err
	}
	defer func() { _ = gate.Close() }()
	user, err := lockfile.Lock(r.Path, lockfile.Shared)
	if err != nil {
		return err
	}
	defer func() { _ = user.Close() }()
	if !r.stands() {
		if failure, err := r.startHolder(supervisor, gate); !r.stands() {
			return cmp.Or(err, errors.New(cmp.Or(failure, "glaunch "+Mode+" has died")))
		}
	}
	_, err = unix.Dup(int(user.Fd())) // a duplicate stays open across exec
	return err
}

func (r reservation) stands() bool {
	_, standing := lockfile.ReadLive(r.Path + ".held")
	return standing
}

func (r reservation) startHolder(supervisor *process.Supervisor, gate *os.File) (failure string, err error) {
	reply, replyEnd, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer reply.Close()
	err = supervisor.StartDaemon(Mode, codec.Encode(nil, &r), gate, replyEnd)
	_ = replyEnd.Close()
	said, _ := io.ReadAll(reply)
	return string(said), err
}

// Hold is the detached process that keeps a reservation until its last user has ended.
func Hold() error {
	gate, reply := os.NewFile(gateDescriptor, "gate"), os.NewFile(replyDescriptor, "reply")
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
		_, _ = reply.WriteString(err.Error()) // the starter may have been killed
		return err
	}
	_, _ = reply.Close(), gate.Close()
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
	sign, err := lockfile.Publish(r.Path+".held", []byte("held"))
	return func() {
		_ = sign.Close()
		_ = books.Release(booking.StepID, protocol.Outcome{}) // our exit frees it too
	}, err
}

// request is a lease, since the steps within it have their own records.
func (r reservation) request(job engine.Allocation) protocol.BookingRequest {
	job.Nodes = slices.Clone(job.Nodes)
	for index := range job.Nodes {
		job.Nodes[index].HetGroup = 0
	}
	all := engine.Count{Value: len(job.Nodes)}
	return protocol.BookingRequest{
		Allocation: job, Requests: []engine.Request{{MinNodes: all, Tasks: all, Whole: true, GPUs: engine.GPURequest{None: true}}},
		Name: "reservation", Command: []string{"srun"}, HandedOver: true, Lease: true,
		Key: process.NewStepKey(), ParentKey: r.ParentKey, Patience: r.Patience,
	}
}
