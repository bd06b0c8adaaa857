package lease

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

// Timers is agents whose items are timers. They speak the real protocol, over links within this process.
type Timers struct {
	MeanLength     time.Duration
	Running, Ended atomic.Int64
}

func (s *Timers) CleanUp(process.StepKey, []string) error { return nil }

func (s *Timers) Open(node string, service protocol.Service, given, reply any) (*wire.Link, error) {
	near, far := wire.Pipe()
	go rpc.Handler(s.work).Serve(far)
	return near, rpc.Open(near, node, service, given, reply)
}

func (s *Timers) work(_ protocol.Service, link *wire.Link) {
	var given opening
	var mutex sync.Mutex
	var idle []int
	_ = link.Receive(&given) // the next one fails too
	rpc.Reply(link, nil)
	for slot := range given.Plans {
		idle = append(idle, slot)
	}
	stream, ended := rpc.NewStream[event, request](link, nil), make(chan itemEnd)
	defer close(ended)
	go func() {
		for end := range ended {
			mutex.Lock()
			s.Running.Add(-1)
			s.Ended.Add(1)
			idle = append(idle, end.Slot)
			stream.Send(&event{Ended: []itemEnd{end}})
			mutex.Unlock()
		}
	}()
	for got, err := stream.Receive(); err == nil; got, err = stream.Receive() {
		mutex.Lock()
		for _, item := range got.Items {
			end := itemEnd{Took: s.MeanLength/2 + rand.N(s.MeanLength), Returned: len(idle) == 0}
			if end.StepID = item.StepID; end.Returned {
				stream.Send(&event{Ended: []itemEnd{end}})
				continue
			}
			end.Slot, idle = idle[0], idle[1:]
			s.Running.Add(1)
			time.AfterFunc(end.Took, func() { ended <- end })
		}
		if got.Yield && len(idle) > 0 {
			stream.Send(&event{Freed: idle})
			idle = nil
		}
		mutex.Unlock()
	}
}
