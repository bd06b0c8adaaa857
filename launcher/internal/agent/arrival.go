package agent

// This file starts an agent: it reads its briefing, looks at its node, and tells the hub where it listens.

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"

	"glaunch/launcher/internal/allocation"
	"glaunch/launcher/internal/lockfile"
	share "glaunch/launcher/internal/node"
	"glaunch/launcher/internal/statedir"
)

// arrival is the one line that an agent prints. It is short, so srun does not mix it with another.
type arrival struct {
	node, port, socket string
	address            string // of the interface that leads to the hub, or unknownAddress
	first              bool   // no other agent of the job serves the node
}

const (
	arrivalFormat  = "glaunch-agent %s %s %s %s %t\n"
	unknownAddress = "-"
)

func (a arrival) String() string {
	return fmt.Sprintf(arrivalFormat, a.node, a.port, a.socket, a.address, a.first)
}

func parseArrival(line string) (a arrival, ok bool) {
	start := max(strings.Index(line, "glaunch-agent "), 0) // a login script may have left half a line
	_, err := fmt.Sscanf(line[start:], arrivalFormat, &a.node, &a.port, &a.socket, &a.address, &a.first)
	return a, err == nil
}

func (b briefing) line() string { return base64.StdEncoding.EncodeToString(encodeVersioned(&b)) + "\n" }

func readBriefing(input *bufio.Reader) (told briefing, err error) {
	line, err := input.ReadSlice('\n')
	if err != nil {
		return told, fmt.Errorf("%s is for glaunch's own use, and got no briefing: %w", AgentFlag, err)
	}
	data, err := base64.StdEncoding.DecodeString(string(line))
	if err != nil {
		return told, err
	}
	return told, decodeVersioned(data, &told)
}

// RunAgent serves this node until the job or the hub ends.
func RunAgent() error {
	own, input := catchJobSignals(), bufio.NewReader(os.Stdin)
	told, err := readBriefing(input)
	if err != nil {
		return err
	}
	a, err := settle(told)
	if err == nil {
		err = a.listen()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", nodeName(told), err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, input) // ends with the hub
		a.retire()
	}()
	stopped := make(chan struct{})
	go func() {
		followSignals(os.NewFile(keeperDescriptor, "keeper"), own, a.relay)
		a.abort()
		close(stopped)
	}()
	select {
	case <-a.done:
	case <-stopped:
	}
	return nil
}

func settle(told briefing) (*agent, error) {
	name := nodeName(told)
	stateDir, err := statedir.Open(func(string) (string, bool) { return told.StateBase, true }, told.Scope+"."+name)
	if err != nil {
		return nil, err
	}
	node, err := allocation.ThisNode(name, os.LookupEnv, stateDir)
	if err != nil {
		return nil, err
	}
	a := newAgent(told.Secret, node, stateDir, share.NewHost())
	a.seat, _ = lockfile.Lock(stateDir+"/agent.lock", lockfile.IfFree)
	return a, nil
}

func (a *agent) listen() error {
	socket := "@glaunch-" + rand.Text()
	local, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	config := net.ListenConfig{KeepAlive: -1} // a link sets its own
	config.SetMultipathTCP(false)
	remote, err := config.Listen(context.Background(), "tcp", ":0")
	if err != nil {
		return err
	}
	go a.serve(local)
	go a.serve(remote)
	_, port, _ := net.SplitHostPort(remote.Addr().String())
	_, err = fmt.Print(arrival{a.node.Name, port, socket, a.address, a.seat != nil})
	return err
}

// ownAddress spares the other nodes a name lookup, which a static program cannot do through NIS or LDAP.
func ownAddress() string {
	if words := strings.Fields(os.Getenv("SSH_CONNECTION")); len(words) == 4 && os.Getenv("SLURM_STEP_ID") == "" {
		return words[2]
	}
	hub, err := netip.ParseAddr(os.Getenv("SLURM_LAUNCH_NODE_IPADDR"))
	if err != nil {
		return unknownAddress
	}
	route, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(hub, 1))) // sends nothing
	if err != nil {
		return unknownAddress
	}
	defer func() { _ = route.Close() }()
	host, _, _ := net.SplitHostPort(route.LocalAddr().String())
	return host
}
