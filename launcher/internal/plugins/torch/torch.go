// Package torch is --torch and --master-addr: the variables by which PyTorch's processes find each other.
package torch

import (
	"context"
	"errors"
	"hash/fnv"
	"net"
	"slices"
	"strconv"

	"glaunch/engine"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

const (
	name = "torch"
	// The ports lie below both PyTorch's default and the ephemeral ones.
	firstPort, ports = 10000, 19000
	// stride leads from a taken port to one that the job's next steps do not ask for.
	stride = 1009
	// fromSlurm sets each task's own variables where the real srun starts it.
	fromSlurm = `export RANK=$SLURM_PROCID PET_NODE_RANK=$SLURM_PROCID LOCAL_RANK=$SLURM_LOCALID LOCAL_WORLD_SIZE=$(IFS=,; set -- $SLURM_GTIDS; echo $#)
		[ -z "$CUDA_VISIBLE_DEVICES" ] || export PET_NPROC_PER_NODE=${PET_NPROC_PER_NODE:-gpu}; exec "$@"`
)

// Launcher sets what all tasks share.
func Launcher() step.Plugin { return step.Plugin{Name: name, Begin: begin} }

func begin(s *step.Step) *step.Hooks {
	switch {
	case s.Request.Plugins.Find("torch") != nil && s.Delegate != nil:
		s.Request.Wrapper = []string{"/bin/sh", "-c", fromSlurm, "sh"}
		return &step.Hooks{AfterBooking: describeWorld}
	case s.Request.Plugins.Find("torch") != nil:
		return &step.Hooks{AfterBooking: describeWorld, Settings: func(*step.Try) any { return &struct{}{} }}
	case s.Request.Plugins.Find("master-addr") != nil:
		return &step.Hooks{AfterBooking: func(ctx context.Context, t *step.Try) error { return describeMaster(ctx, t, "") }}
	}
	return nil
}

// describeWorld presents each task to torchrun as a node.
func describeWorld(ctx context.Context, t *step.Try) error {
	if t.Delegate != nil && t.Request.Components[0].MultiProg != nil {
		return errors.New("--torch cannot work with --multi-prog where the real srun starts the tasks; use --master-addr")
	}
	size := strconv.Itoa(t.Booking.Plan.Tasks)
	t.Exports = append(t.Exports, "WORLD_SIZE="+size, "PET_NNODES="+size)
	return describeMaster(ctx, t, "", "PET_")
}

func describeMaster(ctx context.Context, t *step.Try, prefixes ...string) error {
	nodes := t.Booking.Plan.Nodes
	master := nodes[slices.IndexFunc(nodes, func(part engine.NodePlan) bool { return part.Tasks[0].Rank == 0 })].Node
	wish := usualPort(t.JobID, t.Booking.StepID)
	port, err := step.Await(ctx, t, func() (free int, _ error) {
		link, err := t.Nodes.Open(master, name, &wish, &free)
		if err != nil { // the step then finds that the node has failed, and is placed again
			return wish, nil
		}
		link.Close()
		return free, nil
	})
	if t.Rehearsal || len(nodes) == 1 { // the name is made up, or may not resolve on a desktop
		master = "127.0.0.1"
	}
	for _, prefix := range prefixes {
		t.Exports = append(t.Exports, prefix+"MASTER_ADDR="+master, prefix+"MASTER_PORT="+strconv.Itoa(port))
	}
	return err
}

// usualPort gives a job's steps consecutive ports, from a start that its id scatters.
func usualPort(jobID string, stepID int) int {
	scatter := fnv.New32a()
	_, _ = scatter.Write([]byte(jobID + "."))
	return firstPort + (int(scatter.Sum32())+stepID)%ports
}

// Node finds a free port, and sets each task's own variables.
func Node() node.Plugin {
	return node.Plugin{Name: name, Prepare: prepare, Serve: func(link *wire.Link, _ node.Local) { rpc.Answer(link, freePort) }}
}

func freePort(port int) (_ int, err error) {
	for range 64 {
		var listener net.Listener
		listener, err = net.Listen("tcp", ":"+strconv.Itoa(port))
		if err == nil {
			return port, listener.Close()
		}
		port = firstPort + (port-firstPort+stride)%ports
	}
	return 0, err
}

func prepare(t *node.Tasks) (*node.Hooks, error) {
	if !t.Settings(name, &struct{}{}) {
		return nil, nil
	}
	tasks := t.Part.Plan.Tasks
	return &node.Hooks{BeforeFork: func(fork *node.Fork) error {
		local, _ := slices.BinarySearchFunc(tasks, fork.Task.Rank, func(task engine.Task, rank int) int { return task.Rank - rank })
		rank := strconv.Itoa(fork.Task.Rank)
		fork.Variables = append(fork.Variables, "RANK="+rank, "PET_NODE_RANK="+rank, "LOCAL_RANK="+strconv.Itoa(local), "LOCAL_WORLD_SIZE="+strconv.Itoa(len(tasks)))
		if _, chosen := process.Getenv(t.Step.Programs[fork.Task.Component].Env, "PET_NPROC_PER_NODE"); !chosen && !fork.Task.GPUs.Empty() {
			fork.Variables = append(fork.Variables, "PET_NPROC_PER_NODE="+strconv.Itoa(fork.Task.GPUs.Len()))
		}
		return nil
	}}, nil
}
