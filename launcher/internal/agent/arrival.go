package agent

// This file starts an agent: it reads its configuration, looks at its node, and tells the coordinator where it listens.

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/cluster/allocation"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

// Run serves this node until the agent has retired, or its shim has died.
func Run(plugins Plugins) error {
	supervisor, own := process.NewSupervisor(), make(chan syscall.Signal, 64)
	if err := catchJobSignals(supervisor, func(number syscall.Signal) { own <- number }); err != nil {
		return err
	}
	unix.Umask(0o022) // takes nothing from the modes of the files that it opens for callers
	process.ShedLimits()
	supervisor.RelaxTimers()
	supervisor.ReserveThreads(20)
	input := bufio.NewReader(os.Stdin)
	config, err := protocol.ReadAgentConfig(input)
	if err != nil {
		return err
	}
	name := cmp.Or(config.Node, os.Getenv("SLURMD_NODENAME"))
	a, err := arrive(config, name, supervisor, plugins)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, input) // ends when the coordinator has enrolled all the agents that it wants
		a.dismiss()
	}()
	a.followSignals(own, shimsSignals())
	return nil
}

func (a *agent) followSignals(own, shims <-chan syscall.Signal) {
	for {
		select {
		case number := <-own:
			a.hear(protocol.JobSignal(number, protocol.FromAgent))
		case number, alive := <-shims:
			if !alive {
				a.abort()
				return
			}
			a.hear(protocol.JobSignal(number, protocol.FromShim))
		case <-a.done:
			return
		}
	}
}

func arrive(config protocol.AgentConfig, name string, supervisor *process.Supervisor, plugins Plugins) (*agent, error) {
	stateDir, err := config.Run.Open(name)
	if err != nil {
		return nil, err
	}
	hardware, err := allocation.ThisNode(name, os.LookupEnv, stateDir, supervisor)
	if err != nil {
		return nil, err
	}
	a := newAgent(config, hardware, stateDir, supervisor, plugins)
	arrival, err := a.listen()
	if err == nil {
		_, err = fmt.Print(arrival)
	}
	return a, err
}

func (a *agent) listen() (protocol.Arrival, error) {
	var err error
	if a.credential, err = wire.NewCredential(); err != nil {
		return protocol.Arrival{}, err
	}
	socket := wire.SocketOf(a.credential.Issuer)
	a.credential.Issuer = a.config.Issuer
	local, err := net.Listen("unix", socket)
	if err != nil {
		return protocol.Arrival{}, err
	}
	config := net.ListenConfig{KeepAlive: -1} // a link sets its own
	config.SetMultipathTCP(false)
	remote, err := config.Listen(context.Background(), "tcp", ":0")
	if err != nil {
		return protocol.Arrival{}, err
	}
	go a.credential.Serve(local, a.handle)
	go a.credential.Serve(remote, a.handle)
	_, port, _ := net.SplitHostPort(remote.Addr().String())
	return protocol.Arrival{Node: a.name, Port: port, Socket: socket, Address: a.address}, nil
}

// ownAddress spares the other nodes a name lookup, which a static program cannot do through NIS or LDAP.
func ownAddress() string {
	if words := strings.Fields(os.Getenv("SSH_CONNECTION")); len(words) == 4 && os.Getenv("SLURM_STEP_ID") == "" {
		return words[2]
	}
	coordinator, err := netip.ParseAddr(os.Getenv("SLURM_LAUNCH_NODE_IPADDR"))
	if err != nil {
		return protocol.UnknownAddress
	}
	route, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(coordinator, 1))) // sends nothing
	if err != nil {
		return protocol.UnknownAddress
	}
	defer func() { _ = route.Close() }()
	host, _, _ := net.SplitHostPort(route.LocalAddr().String())
	return host
}
