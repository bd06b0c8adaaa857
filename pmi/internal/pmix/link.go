package pmix

import (
	"bufio"
	"encoding/binary"
	"io"
	"strings"
	"sync"

	"glaunch/pmi"
)

// The helper's inherited descriptors.
const (
	LinkFD    = 3 // Frames, both ways
	PassingFD = 4 // one byte and one descriptor for each connection
)

// Kind tells which fields of a Frame count.
type Kind uint64

// What a node and its helper tell each other. A request has an ID, and gets one Reply with that ID.
const (
	Layout    Kind = iota // to the helper: see SendSetup
	Apps                  // likewise
	Ready                 // from the helper: it knows the ranks, and can take connections
	Broken                // from the helper: it cannot serve, for the reason in Data
	Connected             // request from the helper: Rank has initialized
	Finalized             // request from the helper: Rank has finalized
	Aborted               // request from the helper: Rank aborts with Code and the text in Data
	Fence                 // request from the helper: the local part of Numbers (none means all ranks) brings Data to the fence Name
	Fetch                 // request from either: the Data that Rank has committed
	Reply                 // Code is 0 for success, with Data, a publisher's Rank, and a fence's own number in Numbers
	Publish               // request from the helper: Name stands for Data, says Rank
	Unpublish             // request from the helper: forget Name
	Lookup                // request from the helper: the Data of Name, and who published it
	Await                 // request from the helper: as Lookup, once Name is published
)

// Frame is a message on the link. Its encoding is by hand, to keep reflection out of the launcher's start.
type Frame struct {
	Kind       Kind
	ID         uint64
	Rank, Code int
	Numbers    []int
	Name       string
	Data       []byte
}

// Link carries Frames between a node and its helper. Any goroutine may Send, and one may Receive.
type Link struct {
	in  *bufio.Reader
	mu  sync.Mutex
	out io.Writer
}

// NewLink returns one end of a link.
func NewLink(socket io.ReadWriter) *Link {
	return &Link{in: bufio.NewReader(socket), out: socket}
}

// Send ignores errors, since Receive reports that the other end has gone.
func (l *Link) Send(f Frame) {
	var wire []byte
	for _, n := range append([]int{int(f.Kind), int(f.ID), f.Rank, f.Code, len(f.Numbers), len(f.Name), len(f.Data)}, f.Numbers...) {
		wire = binary.AppendVarint(wire, int64(n))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = l.out.Write(append(append(wire, f.Name...), f.Data...))
}

// Receive waits for the next Frame.
func (l *Link) Receive() (Frame, error) {
	head, err := l.numbers(7)
	if err != nil {
		return Frame{}, err
	}
	f := Frame{Kind: Kind(head[0]), ID: uint64(head[1]), Rank: head[2], Code: head[3]}
	if f.Numbers, err = l.numbers(head[4]); err != nil {
		return Frame{}, err
	}
	rest := make([]byte, head[5]+head[6])
	_, err = io.ReadFull(l.in, rest)
	f.Name, f.Data = string(rest[:head[5]]), rest[head[5]:]
	return f, err
}

func (l *Link) numbers(count int) (numbers []int, err error) {
	for range count {
		n, err := binary.ReadVarint(l.in)
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, int(n))
	}
	return numbers, nil
}

// Setup is all that the helper must know.
type Setup struct {
	Job  pmi.Job
	Node int
	Dir  string // private, for libpmix's and Open MPI's session files
}

// SendSetup opens the conversation.
func (l *Link) SendSetup(s Setup) {
	layout, nodeOfRank := s.Job.Layout(), make([]int, s.Job.Size)
	for rank, node := range layout.NodeOfRank {
		nodeOfRank[rank] = int(node)
	}
	names := strings.Join(append([]string{s.Dir, s.Job.Name}, layout.Nodes...), "\x00")
	l.Send(Frame{Kind: Layout, Code: s.Node, Numbers: nodeOfRank, Data: []byte(names)})
	l.Send(Frame{Kind: Apps, Numbers: s.Job.AppSizes})
}

// ReceiveSetup is the other end of SendSetup.
func (l *Link) ReceiveSetup() (Setup, error) {
	first, err := l.Receive()
	if err != nil {
		return Setup{}, err
	}
	names := strings.Split(string(first.Data), "\x00")
	layout := pmi.Layout{Nodes: names[2:]}
	for _, node := range first.Numbers {
		layout.NodeOfRank = append(layout.NodeOfRank, int32(node))
	}
	apps, err := l.Receive()
	return Setup{Dir: names[0], Node: first.Code, Job: pmi.NewJob(names[1], layout, apps.Numbers...)}, err
}
