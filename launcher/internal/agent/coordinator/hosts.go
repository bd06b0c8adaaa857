package coordinator

// This file is the real cluster: Slurm's nodes, or hosts that ssh reaches.

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/agent"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/file"
	"glaunch/launcher/internal/ledger/remote"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

type hosts struct {
	Config
	supervisor  *process.Supervisor
	secret      wire.Secret
	self        string
	srunEnv     []string // nil over ssh
	stateDir    string
	log         *os.File
	sweeper     ledger.Sweeper
	ledger      func() (*file.Ledger, error)
	onCancelled func(agents []agent.Arrival)

	unusable atomic.Pointer[[]string]
	noting   sync.Mutex
}

func (h *hosts) note(format string, args ...any) {
	_, _ = fmt.Fprintf(h.log, "%s %s\n", time.Now().Format(time.DateTime), fmt.Sprintf(format, args...))
}

// nodes goes on with what it knew if the controller does not answer.
func (h *hosts) nodes() ([]slurm.NodeAllocation, error) {
	if h.Srun == "" {
		return h.Facts.Nodes, nil
	}
	switch facts, err := slurm.Ask(os.LookupEnv, h.supervisor, h.Facts.Leader); {
	case err != nil || facts.Submitted == "" || h.Facts.Submitted == "":
		return h.Facts.Nodes, nil
	case facts.Submitted != h.Facts.Submitted || facts.Restarts != h.Facts.Restarts:
		return nil, errNewRun
	case facts.Over || !facts.Confirmed:
		return nil, Over(h.Job.Name)
	default:
		return facts.Nodes, nil
	}
}

// Over is the error for a step that comes too late.
func Over(job string) error { return fmt.Errorf("%s is ending, so no step can start", job) }

func (h *hosts) enrol(member *agent.Member, news agent.Arrival, node slurm.NodeAllocation, home string) (control, agent.Enrolled, error) {
	addresses := []string{cmp.Or(node.Address, node.Node)}
	if address, err := netip.ParseAddr(news.Address); err == nil && !address.IsLoopback() && news.Address != addresses[0] {
		addresses = []string{news.Address, addresses[0]}
	}
	dialer, enrolment := agent.Roster{Secret: h.secret}, &agent.Enrolment{Allocation: node, Site: h.Facts.Site, Home: home, Env: h.srunEnv}
	var first error
	for _, address := range addresses {
		member.Address = net.JoinHostPort(address, news.Port)
		link, answer, err := dialer.Enrol(member, h.Here, enrolment)
		if err == nil {
			return link, answer, nil
		}
		first = cmp.Or(first, err)
	}
	if h.note("%v", first); !wire.IsSilence(first) && !errors.Is(first, unix.ECONNREFUSED) {
		return nil, agent.Enrolled{}, first
	}
	return nil, agent.Enrolled{}, fmt.Errorf("%w; the job's nodes must accept TCP connections from %s and from each other", first, h.Here)
}

func knock(address string) error {
	conn, err := wire.Connect(address)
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

func (h *hosts) relay(rival *agent.Roster, query agent.Query) (*agent.Roster, error) {
	return rival.Relay(h.Here, query)
}

func (h *hosts) serveLedger(member agent.Member) {
	_, err := h.ledger() // kept open, so that it outlives its folder
	var link *wire.Link
	if err == nil {
		link, err = (&agent.Roster{Secret: h.secret}).AnswerCaller(&member, h.Here)
	}
	if err == nil {
		err = remote.Serve(link, h.stateDir, h.sweeper)
	}
	if err != nil {
		h.note("serving the ledger to %s: %v", member.Name, err)
	}
}

// noteUnusable does not wait, since a stopped launcher may hold the ledger's lock.
func (h *hosts) noteUnusable(nodes []string) {
	h.unusable.Store(&nodes)
	go func() {
		h.noting.Lock()
		defer h.noting.Unlock()
		file, err := h.ledger()
		if err == nil {
			err = file.SetDown(*h.unusable.Load())
		}
		if err != nil {
			h.note("%v", err)
		}
	}()
}
