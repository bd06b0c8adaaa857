package streams

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"glaunch/launcher/internal/sys/stack"

	"golang.org/x/sys/unix"
)

// Poller waits on many descriptors with one goroutine, where one each would cost a stack each.
type Poller struct {
	fd       int
	file     *os.File // lets Go's own poller do the sleeping, so that no thread blocks
	mutex    sync.Mutex
	handlers map[int32]func()
	done     chan struct{}
}

// NewPoller starts the goroutine that calls the handlers, one at a time.
func NewPoller() (*Poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("epoll: %w", err)
	}
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_NONBLOCK) // asks os.NewFile to poll it
	p := &Poller{fd: fd, file: os.NewFile(uintptr(fd), "epoll"), handlers: map[int32]func(){}, done: make(chan struct{})}
	stack.Go(p.run)
	return p, nil
}

// Add has ready called whenever fd can be read, until Remove.
func (p *Poller) Add(fd int, ready func()) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if err := unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)}); err != nil {
		return fmt.Errorf("epoll: %w", err)
	}
	p.handlers[int32(fd)] = ready
	return nil
}

// Remove must come before fd is closed: a child between fork and exec would keep it in the set.
func (p *Poller) Remove(fd int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	delete(p.handlers, int32(fd))
	_ = unix.EpollCtl(p.fd, unix.EPOLL_CTL_DEL, fd, nil)
}

// Stop returns once no handler runs any more.
func (p *Poller) Stop() {
	_ = p.file.Close()
	<-p.done
}

func (p *Poller) run() {
	defer close(p.done)
	connection, _ := p.file.SyscallConn() // fails only for a nil file
	events := make([]unix.EpollEvent, 64)
	count := 0
	collect := func(fd uintptr) bool {
		var err error
		count, err = unix.EpollWait(int(fd), events, 0)
		return count > 0 || errors.Is(err, unix.EINTR)
	}
	for connection.Read(collect) == nil {
		for _, event := range events[:max(count, 0)] {
			p.mutex.Lock()
			ready := p.handlers[event.Fd]
			p.mutex.Unlock()
			if ready != nil {
				ready()
			}
		}
	}
}
