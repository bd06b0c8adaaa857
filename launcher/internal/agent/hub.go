package agent

// This file is the hub: it starts the agents, and keeps the roster.

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"glaunch/launcher/internal/allocation"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/slurm"
	"glaunch/launcher/internal/wire"
)

type hub struct {
	Charter
	self    string
	dialer  Roster // the part that never changes
	log     *os.File
	ledger  *ledger.File
	trouble chan struct{} // an agent was lost

	mutex      sync.Mutex
	roster     Roster
	published  rosterCopy
	links      []*wire.Link // by member; nil unless it is up
	hardware   map[string]int
	terminated time.Time
}

// secondHubError ends a hub that finds the job served.
type secondHubError struct{ node string }

func (e secondHubError) Error() string {
	return "they were started from another host; run glaunch there, or on " + e.node
}

// RunHub serves the job until its agents have ended.
func RunHub() {
	starter := Inherit()
	h, err := newHub(starter.Input)
	if err == nil {
		defer h.withdraw()
		err = h.start()
	}
	if errors.As(err, &secondHubError{}) && slices.ContainsFunc(h.Shares, func(s slurm.NodeAllocation) bool { return s.Node == h.Here }) {
		starter.Report(nil) // the other hub's agent leaves its roster here
		return
	}
	starter.Report(err)
	if _ = starter.Lock.Close(); err == nil {
		h.mendUntilTheEnd()
	}
}

func newHub(charter []byte) (h *hub, err error) {
	h = &hub{trouble: make(chan struct{}, 1), hardware: map[string]int{}}
	if err := decodeVersioned(charter, &h.Charter); err != nil {
		return nil, err
	}
	if h.log, err = os.OpenFile(h.StateDir+logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return nil, err
	}
	if h.self, err = os.Executable(); err != nil {
		return nil, err
	}
	h.dialer = Roster{Version: version(), Home: h.Here, Here: h.Here, Job: h.Job, Site: h.Site}
	if h.dialer.Secret, err = wire.NewSecret(); err != nil {
		return nil, err
	}
	h.roster = h.dialer
	h.roster.Members = make([]Member, len(h.Shares))
	h.published, h.links = rosterCopy{stateDir: h.StateDir}, make([]*wire.Link, len(h.Shares))
	h.ledger, err = ledger.Open(h.StateDir, Sweeper(h.StateDir))
	return h, err
}

func (h *hub) note(format string, args ...any) {
	_, _ = fmt.Fprintf(h.log, "%s %s\n", time.Now().Format(time.DateTime), fmt.Sprintf(format, args...))
}

// start lets the first node settle a race between hubs on different hosts.
func (h *hub) start() error {
	arrivals, err := h.recruit(h.Shares, startLimit)
	if err != nil {
		return err
	}
	if first := h.Shares[0].Node; !arrivals[first].first {
		return secondHubError{first}
	}
	everyone := make([]int, len(h.Shares))
	for index := range everyone {
		everyone[index] = index
	}
	return h.enlist(everyone, arrivals)
}

// enlist lists new agents. Each has the roster before any launcher can send it a task that needs one.
func (h *hub) enlist(members []int, arrivals map[string]arrival) error {
	recruits := make([]recruit, len(members))
	err := inParallel(len(members), func(i int) (err error) {
		recruits[i], err = h.meet(h.Shares[members[i]], arrivals[h.Shares[members[i]].Node])
		return err
	})
	if err == nil {
		roster := h.draft(members, recruits)
		err = inParallel(len(members), func(i int) error { return recruits[i].enrol(roster) })
	}
	if err == nil {
		return h.adopt(members, recruits)
	}
	for _, r := range recruits {
		if r.link != nil {
			r.link.Close()
		}
	}
	return err
}

func inParallel(count int, work func(int) error) error {
	failures := make([]error, count)
	var group sync.WaitGroup
	for index := range count {
		group.Go(func() { failures[index] = work(index) })
	}
	group.Wait()
	return cmp.Or(failures...)
}

// recruit is an agent that is not listed yet.
type recruit struct {
	member Member
	link   *wire.Link
}

func (h *hub) meet(share slurm.NodeAllocation, news arrival) (r recruit, err error) {
	r.member = Member{Name: share.Node, Status: Up, Socket: news.socket, Addresses: addressesOf(share, news)}
	var worked string
	if r.link, worked, err = h.dialer.dial(&r.member, forControl); err != nil {
		return r, fmt.Errorf("%w; the job's nodes must accept TCP connections from %s and from each other", err, h.Here)
	}
	if position := slices.Index(r.member.Addresses, worked); position >= 0 {
		r.member.Addresses = r.member.Addresses[position : position+1]
	}
	var first notice
	r.link.Expect(restartLimit)
	if err := r.link.Receive(&first); err != nil {
		return r, fmt.Errorf("the agent on %s %s", share.Node, lossOf(err))
	}
	found, err := allocation.DecodeNode(first.Node)
	if err != nil {
		return r, err
	}
	node := share.Apply(found)
	node.Name = ""
	r.member.Hardware = h.hardwareIndex(allocation.EncodeNode(node))
	return r, nil
}

func addressesOf(share slurm.NodeAllocation, news arrival) (addresses []string) {
	if address, err := netip.ParseAddr(news.address); err == nil && !address.IsLoopback() {
		addresses = append(addresses, net.JoinHostPort(news.address, news.port))
	}
	return slices.Compact(append(addresses, net.JoinHostPort(cmp.Or(share.Address, share.Node), news.port)))
}

func (h *hub) hardwareIndex(encoded []byte) int {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	index, known := h.hardware[string(encoded)]
	if !known {
		index = len(h.roster.Hardware)
		h.hardware[string(encoded)], h.roster.Hardware = index, append(h.roster.Hardware, encoded)
	}
	return index
}

func (h *hub) draft(members []int, recruits []recruit) Roster {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	roster := h.roster
	roster.Members = slices.Clone(roster.Members)
	for i, index := range members {
		roster.Members[index] = recruits[i].member
	}
	return roster
}

func (r recruit) enrol(roster Roster) error {
	r.link.Send(&directive{Roster: roster})
	for {
		var news notice
		switch err := r.link.Receive(&news); {
		case err != nil:
			return fmt.Errorf("the agent on %s %s", r.member.Name, lossOf(err))
		case news.Failure != "":
			return fmt.Errorf("%s: %s", r.member.Name, news.Failure)
		case news.Enrolled:
			r.link.Expect(0)
			return nil
		}
	}
}

func (h *hub) adopt(members []int, recruits []recruit) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for i, index := range members {
		h.roster.Members[index], h.links[index] = recruits[i].member, recruits[i].link
		go h.follow(index, recruits[i])
	}
	if h.published.file == nil { // every agent has just had it
		return h.published.publish(h.roster, h.Here)
	}
	return h.announce()
}

// announce is called with the lock held.
func (h *hub) announce() error {
	for _, link := range h.links {
		if link != nil {
			link.Send(&directive{Roster: h.roster})
		}
	}
	return h.published.publish(h.roster, h.Here)
}

func (h *hub) withdraw() {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.published.withdraw()
}
