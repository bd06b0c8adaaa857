// Package wakeup lets one process wake another, through a FIFO that the sleeper keeps open.
// A FIFO with no reader also shows that its owner is gone, with no pid that could be reused.
package wakeup

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/ledger/file/procfd"
	"glaunch/launcher/internal/ledger/queue"
)

// Folder is where the FIFOs are.
type Folder string

// Listener is the sleeper's end. It sleeps in the runtime's poller, so it costs no thread.
type Listener struct {
	Address queue.Address
	folder  Folder
	fifo    int
	epoll   int
	poller  *os.File // owns epoll
	watched []int
}

// Listen makes a FIFO, in place of any that a dead process left there. Without a name or a folder it makes a pipe.
func (f Folder) Listen(name string) (*Listener, error) {
	fifo, err := f.makeFIFO(name)
	if errors.Is(err, unix.ENOENT) {
		fifo, name, err = makePipe()
	}
	if err != nil {
		f.Remove(queue.Address{Name: name})
		return nil, err
	}
	// At the default size a thousand waiters would use up the user's allowance of pipe memory.
	_, _ = unix.FcntlInt(uintptr(fifo), unix.F_SETPIPE_SZ, 1)
	l := &Listener{Address: queue.Address{Name: name, PID: os.Getpid(), FD: fifo}, folder: f, fifo: fifo}
	if err := l.startPoller(); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (f Folder) makeFIFO(name string) (int, error) {
	if name == "" {
		return 0, unix.ENOENT
	}
	if err := unix.Mkfifo(f.path(name), 0o600); err != nil && !errors.Is(err, unix.EEXIST) {
		return 0, err
	}
	return f.openByName(name, unix.O_RDWR)
}

// makePipe returns one descriptor for both ends, as a FIFO has, and the kernel's name for it.
func makePipe() (fd int, name string, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return 0, "", err
	}
	defer func() { _, _ = unix.Close(ends[0]), unix.Close(ends[1]) }()
	name, err = os.Readlink(procfd.Own(ends[0]))
	if err == nil {
		fd, err = unix.Open(procfd.Own(ends[0]), unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	}
	return fd, name, err
}

func (l *Listener) startPoller() (err error) {
	if l.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return err
	}
	_, err = unix.FcntlInt(uintptr(l.epoll), unix.F_SETFL, unix.O_NONBLOCK)
	l.poller = os.NewFile(uintptr(l.epoll), l.Address.Name)
	if err != nil {
		return err
	}
	return l.add(l.fifo, unix.EPOLLIN)
}

func (l *Listener) add(fd int, events uint32) error {
	return unix.EpollCtl(l.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

// Close removes the FIFO. No Wait may be under way.
func (l *Listener) Close() {
	l.folder.Remove(l.Address)
	l.Unwatch()
	_ = l.poller.Close()
	_ = unix.Close(l.fifo)
}

// Wait sleeps until it is notified, or gives None at the deadline or when ctx ends. The zero time never comes.
func (l *Listener) Wait(ctx context.Context, deadline time.Time) (queue.Urgency, error) {
	conn, err := l.poller.SyscallConn()
	if err == nil {
		err = l.poller.SetReadDeadline(deadline)
	}
	if err != nil {
		return queue.None, err
	}
	defer context.AfterFunc(ctx, func() { _ = l.poller.SetReadDeadline(time.Now()) })()
	urgency := queue.None
	err = conn.Read(func(uintptr) bool {
		urgency = l.drain()
		return urgency != queue.None
	})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return queue.None, nil
	}
	return urgency, err
}

func (l *Listener) drain() (urgency queue.Urgency) {
	var events [2]unix.EpollEvent
	if count, _ := unix.EpollWait(l.epoll, events[:], 0); count == 0 {
		return queue.None
	}
	var notices [256]byte
	count, _ := unix.Read(l.fifo, notices[:])
	for _, notice := range notices[:max(count, 0)] {
		urgency = max(urgency, queue.Urgency(notice))
	}
	return min(max(urgency, queue.Soon), queue.Now)
}

// WatchListener notifies Soon, once, when another listener closes or dies.
func (l *Listener) WatchListener(other queue.Address) error {
	fd, err := l.folder.open(other, unix.O_WRONLY)
	if err != nil {
		return err
	}
	return l.watch(fd, unix.EPOLLERR)
}

// WatchProcess notifies Soon, once, when a process ends. Kernels before 5.3 cannot do that.
func (l *Listener) WatchProcess(pid int) error {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return err
	}
	return l.watch(fd, unix.EPOLLIN)
}

func (l *Listener) watch(fd int, events uint32) error {
	l.watched = append(l.watched, fd)
	return l.add(fd, events|unix.EPOLLONESHOT)
}

// Unwatch ends every watch.
func (l *Listener) Unwatch() {
	for _, fd := range l.watched {
		_ = unix.Close(fd)
	}
	l.watched = l.watched[:0]
}

// Notify wakes a listener, if there is one. It opens the FIFO for reading too, so that no SIGPIPE can follow.
func (f Folder) Notify(address queue.Address, urgency queue.Urgency) error {
	fd, err := f.open(address, unix.O_RDWR)
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	if err != nil {
		return err
	}
	_, _ = unix.Write(fd, []byte{byte(urgency)}) // a full FIFO wakes its listener already
	return unix.Close(fd)
}

// HasListener reports whether a living process listens at an address. In doubt it says yes.
func (f Folder) HasListener(address queue.Address) bool {
	fd, err := f.open(address, unix.O_WRONLY)
	if err == nil {
		_ = unix.Close(fd)
	}
	return !errors.Is(err, unix.ENXIO) && !errors.Is(err, unix.ENOENT)
}

// Remove clears away the FIFO of a listener that is gone.
func (f Folder) Remove(address queue.Address) {
	if address.Name != "" {
		_ = unix.Unlink(f.path(address.Name))
	}
}

// RemoveAbandoned clears away the FIFOs with a prefix that nobody listens to.
func (f Folder) RemoveAbandoned(prefix string) {
	files, _ := os.ReadDir(string(f))
	for _, file := range files {
		if address := (queue.Address{Name: file.Name()}); strings.HasPrefix(file.Name(), prefix) && !f.HasListener(address) {
			f.Remove(address)
		}
	}
}

func (f Folder) open(address queue.Address, flags int) (int, error) {
	if address.Name == "" {
		return 0, unix.ENOENT
	}
	fd, err := f.openByName(address.Name, flags)
	if !errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	return procfd.Descriptor{PID: address.PID, FD: address.FD}.Open(flags|unix.O_NONBLOCK, func(name string) bool {
		return name == address.Name || filepath.Base(name) == address.Name+procfd.Deleted
	})
}

func (f Folder) openByName(name string, flags int) (int, error) {
	return unix.Open(f.path(name), flags|unix.O_NONBLOCK|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0)
}

func (f Folder) path(name string) string { return string(f) + "/" + name }
