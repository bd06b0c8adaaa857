package probe

// This file carries requests to whoever forked the tasks, since only their ancestor may trace them.

import (
	"os"
	"syscall"
	"time"

	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/sys/wire"
)

const service = "probe"

// Node answers requests in an agent, or in a launcher that has none.
func Node() node.Plugin {
	return node.Plugin{Name: service, Serve: func(link *wire.Link, own node.Local) {
		rpc.Answer(link, func(request Request) (Reply, error) {
			return answerFor(own.Runner.Supervisor, request, familiesIn(request.Steps), link.HasHungUp), nil
		})
	}}
}

// Through returns a function that asks a node by calling its service.
func Through(open func(node string, service protocol.Service, request, reply any) (*wire.Link, error)) func(string, Request) (Reply, error) {
	return func(name string, request Request) (reply Reply, err error) {
		link, err := open(name, service, &request, &reply)
		if err == nil {
			link.Close()
		}
		return reply, err
	}
}

func askLauncher(pid int, request Request) (reply Reply, err error) {
	if pid == os.Getpid() || AllStopped([]int{pid}) { // a stopped launcher would take the request and never answer
		return reply, syscall.ECONNREFUSED
	}
	err = rpc.CallLauncher(pid, request.StackLimit+helperLimit+time.Second, service, &request, &reply)
	return reply, err
}
