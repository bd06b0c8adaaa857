package pmix

import (
	"bufio"
	"encoding/binary"
	"io"
	"sync"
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
	Begin     Kind = iota // to the helper: see SendSetup
	Ready                 // from the helper: it knows the ranks, and can take connections
	Broken                // from the helper: it cannot serve, for the reason in Data
	Connected             // request from the helper: Rank has initialized
	Finalized             // request from the helper: Rank has finalized
	Aborted               // request from the helper: Rank aborts with Code and the text in Data
	Fence                 // request from the helper: the local part of Numbers (none means all ranks; Lists has their jobs, if not all are this one) brings Data to the fence Name
	Fetch                 // request from either: the Data that Rank of the job Name (or this job) has committed
	Reply                 // Code is 0 for success, with Data, a publisher's Rank, and a fence's own number in Numbers
	Publish               // request from the helper: Name stands for Data, says Rank
	Unpublish             // request from the helper: forget Name
	Lookup                // request from the helper: the Data of Name, and who published it
	Await                 // request from the helper: as Lookup, once Name is published
	Spawn                 // request from the helper: see SpawnFrame; the Reply has the new job's Name
	Describe              // request from the helper: the job Name, as Frame.Job reads it
)

// Frame is a message on the link. Its encoding is by hand, to keep reflection out of the launcher's start.
type Frame struct {
	Kind       Kind
	ID         uint64
	Rank, Code int
	Numbers    []int
	Name       string
	Data       []byte
	Lists      [][]string
}

// Link carries Frames between a node and its helper. Any goroutine may Send, and one may Receive.
type Link struct {
	in  *bufio.Reader
	err error // of reading
	mu  sync.Mutex
	out io.Writer
}

// NewLink returns one end of a link.
func NewLink(socket io.ReadWriter) *Link {
	return &Link{in: bufio.NewReader(socket), out: socket}
}

// Send ignores errors, since Receive reports that the other end has gone.
func (l *Link) Send(f Frame) {
	wire := appendNumbers(nil, int(f.Kind), int(f.ID), f.Rank, f.Code, len(f.Numbers), len(f.Lists))
	wire = appendText(appendText(appendNumbers(wire, f.Numbers...), f.Name), f.Data)
	for _, list := range f.Lists {
		wire = appendNumbers(wire, len(list))
		for _, text := range list {
			wire = appendText(wire, text)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = l.out.Write(wire)
}

func appendNumbers(wire []byte, numbers ...int) []byte {
	for _, n := range numbers {
		wire = binary.AppendVarint(wire, int64(n))
	}
	return wire
}

func appendText[T string | []byte](wire []byte, text T) []byte {
	return append(appendNumbers(wire, len(text)), text...)
}

// Receive waits for the next Frame.
func (l *Link) Receive() (Frame, error) {
	f := Frame{Kind: Kind(l.number()), ID: uint64(l.number()), Rank: l.number(), Code: l.number()}
	numbers, lists := l.number(), l.number()
	for range numbers {
		f.Numbers = append(f.Numbers, l.number())
	}
	f.Name, f.Data = string(l.bytes()), l.bytes()
	for range lists {
		list := make([]string, l.number())
		for i := range list {
			list[i] = string(l.bytes())
		}
		f.Lists = append(f.Lists, list)
	}
	return f, l.err
}

// number is 0 once reading has failed.
func (l *Link) number() int {
	var n int64
	if l.err == nil {
		n, l.err = binary.ReadVarint(l.in)
	}
	if l.err != nil {
		return 0
	}
	return int(n)
}

func (l *Link) bytes() []byte {
	data := make([]byte, l.number())
	if l.err == nil {
		_, l.err = io.ReadFull(l.in, data)
	}
	return data
}
