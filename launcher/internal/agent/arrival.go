package agent

// This file starts an agent: it reads its configuration, looks at its node, and tells the coordinator where it listens.

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/cluster/allocation"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

// Config reaches a new agent on its standard input.
type Config struct {
	Secret wire.Secret
	Scope  string // names the job in seats
	Folder Folder
	Node   string // empty where Slurm names it
}

// Line is the configuration as an agent reads it.
func (c Config) Line() string {
	return fmt.Sprintln(version, base64.StdEncoding.EncodeToString(codec.Encode(nil, &c)))
}

// ReadConfig reads what Line wrote.
func ReadConfig(input io.Reader) (config Config, err error) {
	var senders uint64
	var encoded string
	if _, err := fmt.Fscanln(input, &senders, &encoded); err != nil {
		return config, fmt.Errorf("%s is for glaunch's own use, and got no configuration: %w", Mode, err)
	}
	if senders != version {
		return config, errOtherVersion
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return config, err
	}
	return config, codec.Decode(data, &config)
}

// Arrival is the one line that an agent prints. It is short, so srun does not mix it with another.
type Arrival struct {
	Node, Port, Socket string
	Address            string // of the interface that leads to the coordinator, or unknownAddress
}

const (
	arrivalFormat  = "glaunch-agent %s %s %s %s\n"
	unknownAddress = "-"
)

func (a Arrival) String() string {
	return fmt.Sprintf(arrivalFormat, a.Node, a.Port, a.Socket, a.Address)
}

// ParseArrival finds an arrival in a line of srun's or ssh's output.
func ParseArrival(line string) (a Arrival, ok bool) {
	start := max(strings.Index(line, "glaunch-agent "), 0) // a login script may have left half a line
	_, err := fmt.Sscanf(line[start:], arrivalFormat, &a.Node, &a.Port, &a.Socket, &a.Address)
	return a, err == nil
}

// Run serves this node until the agent has retired, or its shim has died.
func Run() error {
	supervisor, own := process.NewSupervisor(), make(chan syscall.Signal, 64)
	if err := catchJobSignals(supervisor, func(number syscall.Signal) { own <- number }); err != nil {
		return err
	}
	unix.Umask(0o022) // takes nothing from the modes of the files that it opens for callers
	process.ShedLimits()
	supervisor.ReserveThreads(20)
	input := bufio.NewReader(os.Stdin)
	config, err := ReadConfig(input)
	if err != nil {
		return err
	}
	name := cmp.Or(config.Node, os.Getenv("SLURMD_NODENAME"))
	a, err := arrive(config, name, supervisor)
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
			a.hear(number, node.ToAgent)
		case number, alive := <-shims:
			if !alive {
				a.abort()
				return
			}
			a.hear(number, node.ToShim)
		case <-a.done:
			return
		}
	}
}

func arrive(config Config, name string, supervisor *process.Supervisor) (*agent, error) {
	stateDir, err := config.Folder.Open(name)
	if err != nil {
		return nil, err
	}
	hardware, err := allocation.ThisNode(name, os.LookupEnv, stateDir, supervisor)
	if err != nil {
		return nil, err
	}
	a := newAgent(config, hardware, stateDir, supervisor)
	arrival, err := a.listen()
	if err == nil {
		_, err = fmt.Print(arrival)
	}
	return a, err
}

func (a *agent) listen() (Arrival, error) {
	socket := "@glaunch-agent-" + rand.Text()
	local, err := net.Listen("unix", socket)
	if err != nil {
		return Arrival{}, err
	}
	config := net.ListenConfig{KeepAlive: -1} // a link sets its own
	config.SetMultipathTCP(false)
	remote, err := config.Listen(context.Background(), "tcp", ":0")
	if err != nil {
		return Arrival{}, err
	}
	go a.config.Secret.Serve(local, a.handle)
	go a.config.Secret.Serve(remote, a.handle)
	_, port, _ := net.SplitHostPort(remote.Addr().String())
	return Arrival{a.name, port, socket, a.address}, nil
}

// settle readies the agent for steps.
func (a *agent) settle(enrolment *Enrolment) {
	if a.runner.Load() != nil {
		return
	}
	host, root := node.Host{StateDir: a.stateDir}, os.DirFS("/")
	if enrolment.Env == nil {
		host.Memory = node.OwnMemory(root)
	} else {
		host.Echo, host.Memory = node.EchoWindow, node.SlurmMemory(root, &enrolment.Site)
		a.additions = findAdditions(enrolment.Env, os.Environ(), enrolment.Site.TaskProlog != "")
	}
	a.runner.Store(&struct{ Runner }{node.NewRunner(a.supervisor, host)})
}

// ownAddress spares the other nodes a name lookup, which a static program cannot do through NIS or LDAP.
func ownAddress() string {
	if words := strings.Fields(os.Getenv("SSH_CONNECTION")); len(words) == 4 && os.Getenv("SLURM_STEP_ID") == "" {
		return words[2]
	}
	coordinator, err := netip.ParseAddr(os.Getenv("SLURM_LAUNCH_NODE_IPADDR"))
	if err != nil {
		return unknownAddress
	}
	route, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(coordinator, 1))) // sends nothing
	if err != nil {
		return unknownAddress
	}
	defer func() { _ = route.Close() }()
	host, _, _ := net.SplitHostPort(route.LocalAddr().String())
	return host
}
