package wire

// This file lets a process be found by name. An abstract socket belongs to no file system, so a
// private or cleaned /tmp cannot hide it, and it ends with its process, so it is never stale.

import (
	"errors"
	"fmt"
	"hash/fnv"
	"net"

	"golang.org/x/sys/unix"
)

// Rendezvous is a name that one process of a user can hold on a host.
type Rendezvous string

// Names that other users hold are passed over, up to this many.
const mostStrangers = 64

var errCrowded = errors.New("other users' processes hold all the sockets by which this job is found")

func (s Rendezvous) address(try int) string {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(s))
	return fmt.Sprintf("@glaunch-%x.%d", hash.Sum64(), try)
}

// Call links to the holder, or returns nil if there is none.
func (s Rendezvous) Call() (*Link, error) {
	link, _, err := s.find()
	return link, err
}

func (s Rendezvous) find() (holder *Link, address string, err error) {
	for try := range mostStrangers {
		address = s.address(try)
		holder, err = (Secret{}).Dial(address)
		switch {
		case errors.Is(err, unix.ECONNREFUSED):
			return nil, address, nil
		case !errors.Is(err, errStranger):
			return holder, address, err
		}
	}
	return nil, "", errCrowded
}

// Take returns the listener, or nil if it is held. Callers wait in its queue until they are served.
func (s Rendezvous) Take() (*net.UnixListener, error) {
	holder, address, err := s.find()
	if holder != nil {
		holder.Close()
	}
	if holder != nil || err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: address})
	if errors.Is(err, unix.EADDRINUSE) {
		return nil, nil
	}
	return listener, err
}
