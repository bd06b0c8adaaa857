package wire

// This file lets a process be found by name. An abstract socket belongs to no file system, so a
// private or cleaned /tmp cannot hide it, and it ends with its process, so it is never stale.
//
// Any user can take any name. The holder then adds a random ending, and callers find it in the kernel's list.

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/fnv"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Rendezvous is a name that one process of a user can hold on a host.
type Rendezvous string

// queuePatience is how long a socket whose queue of callers is full may yet be the user's own.
const queuePatience = 10 * time.Second

func (r Rendezvous) usual() string {
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, os.Geteuid(), " ", r)
	return fmt.Sprintf("@glaunch-%016x", hash.Sum64())
}

// others lists the sockets that have the usual name with an ending.
func (r Rendezvous) others() (addresses []string) {
	list, _ := os.ReadFile("/proc/net/unix") // without it, only the usual name works
	prefix := " " + r.usual() + "."
	for rest, found := string(list), true; found; {
		_, rest, found = strings.Cut(rest, prefix)
		if ending, _, _ := strings.Cut(rest, "\n"); found {
			addresses = append(addresses, prefix[1:]+ending)
		}
	}
	return addresses
}

// CallUsual is Call for a holder that has the usual name, as nearly all have. It costs less where there is none.
func (r Rendezvous) CallUsual() (*Link, error) { return callOwn(r.usual(), 0) }

// Call links to the holder, or returns nil if there is none.
func (r Rendezvous) Call() (*Link, error) { return r.callExcept("") }

func (r Rendezvous) callExcept(own string) (link *Link, err error) {
	if own != r.usual() {
		link, err = r.CallUsual()
	}
	if link != nil || err != nil {
		return link, err
	}
	for _, address := range slices.DeleteFunc(r.others(), func(address string) bool { return address == own }) {
		if link, err := callOwn(address, 0); link != nil || err != nil {
			return link, err
		}
	}
	if own != "" {
		return nil, nil
	}
	return callOwn(r.usual(), queuePatience)
}

// callOwn returns nil unless this user listens there.
func callOwn(address string, patience time.Duration) (*Link, error) {
	link, err := dialLocal(context.Background(), address, time.Now().Add(patience))
	if errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, unix.EAGAIN) || errors.Is(err, errStranger) {
		return nil, nil
	}
	return link, err
}

// Take returns the listener, or nil if the name is held. Callers wait in its queue until they are served.
// Of two that take different addresses at once, at least one sees the other and lets go.
func (r Rendezvous) Take() (*net.UnixListener, error) {
	address := r.usual()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: address})
	if errors.Is(err, unix.EADDRINUSE) {
		if held, err := r.isHeld(""); held || err != nil {
			return nil, err
		}
		address += "." + rand.Text()
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: address})
	}
	if err != nil {
		return nil, err
	}
	if held, err := r.isHeld(address); held || err != nil {
		_ = listener.Close()
		return nil, err
	}
	return listener, nil
}

// TakeUnique is Take for a name that no other of the user's processes wants, which spares it the kernel's list of all sockets.
func (r Rendezvous) TakeUnique() (*net.UnixListener, error) {
	if listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: r.usual()}); err == nil {
		return listener, nil
	}
	return r.Take()
}

func (r Rendezvous) isHeld(own string) (bool, error) {
	holder, err := r.callExcept(own)
	if holder != nil {
		holder.Close()
	}
	return holder != nil, err
}
