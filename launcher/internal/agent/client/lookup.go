package client

// This file finds a job's node table from any process on a host that has its agent or its coordinator.

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

// AgentSocket is held by the job's agent on a host, while it has a coordinator.
func AgentSocket(scope, host string) wire.Rendezvous {
	return wire.Rendezvous("agent " + scope + " " + host)
}

// CoordinatorSocket is held by the job's coordinator on a host, from before it starts.
func CoordinatorSocket(scope, host string) wire.Rendezvous {
	return wire.Rendezvous("coordinator " + scope + " " + host)
}

// Lookup asks whoever on this host has the table of the job that scope names.
func Lookup(scope, host string) protocol.TableSource {
	return func(request protocol.TableRequest) (*protocol.NodeTable, error) {
		agent, coordinator := AgentSocket(scope, host), CoordinatorSocket(scope, host)
		for _, call := range [...]func() (*wire.Link, error){agent.CallUsual, coordinator.CallUsual, agent.Call, coordinator.Call} {
			if table, err := AskAt(call, request); table != nil || err != nil {
				return table, err
			}
		}
		return nil, nil
	}
}

// AskAt returns nil if nobody holds the socket.
func AskAt(call func() (*wire.Link, error), request protocol.TableRequest) (*protocol.NodeTable, error) {
	link, err := call()
	if link == nil {
		return nil, err
	}
	return Ask(link, request)
}

// Ask returns nil if the peer closes without replying, as if nobody were listening.
func Ask(link *wire.Link, request protocol.TableRequest) (table *protocol.NodeTable, _ error) {
	err := rpc.Call(link, "", protocol.GetTable, &request, &table)
	if refusal, refused := errors.AsType[*protocol.Error](err); refused {
		return nil, refusal
	}
	return table, nil
}

// Ensure is Lookup, but starts a coordinator whenever this host knows of none. However many launchers ask
// together, one is started: by whoever takes its socket, in whose queue the others wait for their answers.
func Ensure(scope, here string, supervisor *process.Supervisor, configure func() (protocol.CoordinatorConfig, error)) protocol.TableSource {
	const mostStarts = 3
	return func(request protocol.TableRequest) (*protocol.NodeTable, error) {
		for starts := 0; ; {
			if table, err := Lookup(scope, here)(request); table != nil || err != nil {
				return table, err
			}
			if starts == mostStarts {
				return nil, errors.New("the job's coordinator keeps ending as soon as it has started")
			}
			listener, err := CoordinatorSocket(scope, here).Take()
			if listener != nil {
				starts++
				err = startCoordinator(listener, supervisor, configure)
			} else {
				time.Sleep(rand.N(10 * time.Millisecond)) // its holder is just starting or ending, or another has let go too
			}
			if err != nil {
				return nil, err
			}
		}
	}
}

func startCoordinator(listener *net.UnixListener, supervisor *process.Supervisor, configure func() (protocol.CoordinatorConfig, error)) error {
	defer listener.Close()
	config, err := configure()
	if err != nil {
		return err
	}
	file, err := listener.File()
	if err != nil {
		return err
	}
	defer file.Close()
	if err := supervisor.StartDaemon(protocol.CoordinatorMode, codec.Encode(nil, &config), file); err != nil {
		return fmt.Errorf("cannot start the job's coordinator: %w", err)
	}
	return nil
}
