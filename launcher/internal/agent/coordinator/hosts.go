package coordinator

// This file is the real cluster: Slurm's nodes, or hosts that ssh reaches.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/agent/client"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/ledger/file"
	"glaunch/launcher/internal/ledger/remote"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

type hosts struct {
	protocol.CoordinatorConfig
	supervisor    *process.Supervisor
	credential    wire.Credential
	self          string
	srunEnv       []string // nil over ssh
	plugins       slurm.PluginSurvey
	stateDir      string
	log           *os.File
	cleanUp       func(process.StepKey, []string) error
	ledger        func() (*file.Ledger, error)
	onCancelled   func(agents []protocol.Arrival)
	onNodeFailure func()
	logins        chan struct{} // that are tried again

	mutex sync.Mutex
	nodes []slurm.NodeAllocation // as last known
}

func (h *hosts) note(format string, args ...any) {
	_, _ = fmt.Fprintf(h.log, "%s %s\n", time.Now().Format(time.DateTime), fmt.Sprintf(format, args...))
}

func (h *hosts) facts() (slurm.Facts, error) {
	h.mutex.Lock()
	known := slurm.Facts{Nodes: h.nodes}
	h.mutex.Unlock()
	if h.Srun == "" {
		return known, errUnknown
	}
	switch facts, err := slurm.Ask(os.LookupEnv, h.supervisor, h.Facts.Leader); {
	case err != nil || facts.Submitted == "" || h.Facts.Submitted == "":
		return known, errUnknown
	case facts.Submitted != h.Facts.Submitted || facts.Restarts != h.Facts.Restarts:
		return known, errNewRun
	case facts.Over || !facts.Confirmed:
		return known, protocol.JobIsOver(h.Job.Name)
	default:
		h.mutex.Lock()
		defer h.mutex.Unlock()
		h.nodes = facts.Nodes
		return facts, nil
	}
}

func (h *hosts) addHosts(added []slurm.NodeAllocation) []slurm.NodeAllocation {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, host := range added {
		if h.Srun == "" && !slices.ContainsFunc(h.nodes, func(node slurm.NodeAllocation) bool { return node.Node == host.Node }) {
			h.nodes = append(slices.Clip(h.nodes), host)
		}
	}
	return h.nodes
}

func (h *hosts) ping(member *protocol.Member, to control) error {
	link := to.(*wire.Link)
	err := client.Ping(h.credential, member, h.Here, link.ID)
	if err == nil {
		link.Touch()
	}
	return err
}

func (h *hosts) enrol(member *protocol.Member, news protocol.Arrival, node slurm.NodeAllocation, ledgerHost string) (control, protocol.Enrolled, error) {
	addresses := []string{cmp.Or(node.Address, node.Node)}
	if address, err := netip.ParseAddr(news.Address); err == nil && !address.IsLoopback() && news.Address != addresses[0] {
		addresses = []string{news.Address, addresses[0]}
	}
	enrolment := &protocol.Enrolment{Allocation: node, Site: h.Facts.Site, Keeping: h.Keeping, LedgerHost: ledgerHost, Env: h.srunEnv}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute) // the node may freeze
	defer cancel()
	var first error
	for _, address := range addresses {
		member.Address = net.JoinHostPort(address, news.Port)
		var answer protocol.Enrolled
		link, err := client.Open(ctx, h.credential, member, h.Here, h.Facts.Site.NodeTimeout+rpc.Margin, protocol.Control, enrolment, &answer)
		if err == nil {
			member.Session = link.Session()
			answer.PluginVariables, err = h.plugins.Add(answer.Gained, node, h.Facts.Nodes)
			if err != nil {
				link.Close()
			}
			return link, answer, err
		}
		first = cmp.Or(first, err)
	}
	h.note("%v", first)
	if !wire.IsSilence(first) && !errors.Is(first, unix.ECONNREFUSED) {
		return nil, protocol.Enrolled{}, first
	}
	return nil, protocol.Enrolled{}, fmt.Errorf("%w; the job's nodes must accept TCP connections from %s and from each other", first, h.Here)
}

func knock(address string) error {
	conn, err := wire.Connect(context.Background(), address)
	if err == nil {
		_ = conn.Close()
	}
	return err
}

// answers counts a refusal too. A name that this host cannot look up tells nothing.
func (h *hosts) answers(address string) bool {
	err := knock(address)
	_, unknown := errors.AsType[*net.DNSError](err)
	return err == nil || unknown || errors.Is(err, unix.ECONNREFUSED)
}

func (h *hosts) listens(address string) bool { return knock(address) == nil }

// relay returns nil if none of the rival's agents has a coordinator.
func (h *hosts) relay(rival *protocol.NodeTable, request protocol.TableRequest) (*protocol.NodeTable, error) {
	for index := range rival.Members {
		if rival.Members[index].Status != protocol.Up {
			continue
		}
		if link, err := client.Connect(context.Background(), rival.Credential, &rival.Members[index], h.Here); err == nil {
			if table, err := client.Ask(link, request); table != nil || err != nil {
				return table, err
			}
		}
	}
	return nil, nil
}

func (h *hosts) callBack(member protocol.Member, source protocol.TableSource) {
	link, err := client.Open(context.Background(), h.credential, &member, h.Here, 0, protocol.CallingBack, nil, nil)
	if err != nil {
		h.note("%v", err)
		return
	}
	h.handler(source).Serve(link)
}

func (h *hosts) handler(source protocol.TableSource) rpc.Handler {
	return func(service protocol.Service, link *wire.Link) {
		if service == protocol.GetTable {
			rpc.Answer(link, source.For(link))
		} else if err := h.serveLedger(link); err != nil {
			h.note("serving the ledger: %v", err)
		}
	}
}

func (h *hosts) serveLedger(link *wire.Link) error {
	if _, err := h.ledger(); err != nil { // kept open, so that it outlives its folder
		return err
	}
	rpc.Reply(link, nil)
	return remote.Serve(link, h.stateDir, h.cleanUp)
}

// tellLedger does not wait, since a stopped launcher may hold the ledger's lock.
func (h *hosts) tellLedger(health protocol.Health) {
	go func() {
		file, err := h.ledger()
		if err == nil {
			err = file.SetHealth(health)
		}
		if err != nil {
			h.note("%v", err)
		}
	}()
}
