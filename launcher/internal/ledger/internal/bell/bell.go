// Package bell lets one process wake another, through a FIFO that the sleeper keeps open.
// A FIFO with no reader also shows that its owner is gone, with no pid that could be reused.
package bell

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Tone says how urgent a ring is.
type Tone byte

// The tones, by rising urgency.
const (
	Silence Tone = iota
	Soon         // something changed that can wait a moment
	Now
)

// Bell is the sleeper's end. It sleeps in the runtime's poller, so it costs no thread.
type Bell struct {
	path    string
	fifo    int
	epoll   int
	poller  *os.File // owns epoll
	watched []int
}

// Hang makes a bell, in place of any that a dead process left there.
func Hang(path string) (*Bell, error) {
	fifo, err := openFIFO(path)
	if err != nil {
		Remove(path)
		return nil, err
	}
	b := &Bell{path: path, fifo: fifo}
	if err := b.startPoller(); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func openFIFO(path string) (int, error) {
	err := unix.Mkfifo(path, 0o600)
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return 0, err
	}
	fifo, err := open(path, unix.O_RDWR)
	if err == nil {
		// At the default size a thousand waiters would use up the user's allowance of pipe memory.
		_, _ = unix.FcntlInt(uintptr(fifo), unix.F_SETPIPE_SZ, 1)
	}
	return fifo, err
}

func (b *Bell) startPoller() (err error) {
	if b.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return err
	}
	_, err = unix.FcntlInt(uintptr(b.epoll), unix.F_SETFL, unix.O_NONBLOCK)
	b.poller = os.NewFile(uintptr(b.epoll), b.path)
	if err != nil {
		return err
	}
	return b.add(b.fifo, unix.EPOLLIN)
}

func (b *Bell) add(fd int, events uint32) error {
	return unix.EpollCtl(b.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

// Close takes the bell down. No Wait may be under way.
func (b *Bell) Close() {
	Remove(b.path)
	b.Unwatch()
	_ = b.poller.Close()
	_ = unix.Close(b.fifo)
}

// Wait sleeps until the bell rings, or gives Silence at the deadline. The zero time never comes.
func (b *Bell) Wait(deadline time.Time) (Tone, error) {
	conn, err := b.poller.SyscallConn()
	if err == nil {
		err = b.poller.SetReadDeadline(deadline)
	}
	if err != nil {
		return Silence, err
	}
	tone := Silence
	err = conn.Read(func(uintptr) bool {
		tone = b.listen()
		return tone != Silence
	})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return Silence, nil
	}
	return tone, err
}

func (b *Bell) listen() (tone Tone) {
	var events [2]unix.EpollEvent
	if count, _ := unix.EpollWait(b.epoll, events[:], 0); count == 0 {
		return Silence
	}
	var rings [256]byte
	count, _ := unix.Read(b.fifo, rings[:])
	for _, ring := range rings[:max(count, 0)] {
		tone = max(tone, Tone(ring))
	}
	return min(max(tone, Soon), Now)
}

// WatchBell rings Soon, once, when another bell's owner closes it or dies.
func (b *Bell) WatchBell(path string) error {
	fd, err := open(path, unix.O_WRONLY)
	if err != nil {
		return err
	}
	return b.watch(fd, unix.EPOLLERR)
}

// WatchProcess rings Soon, once, when a process ends. Kernels before 5.3 cannot do that.
func (b *Bell) WatchProcess(pid int) error {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return err
	}
	return b.watch(fd, unix.EPOLLIN)
}

func (b *Bell) watch(fd int, events uint32) error {
	b.watched = append(b.watched, fd)
	return b.add(fd, events|unix.EPOLLONESHOT)
}

// Unwatch ends every watch.
func (b *Bell) Unwatch() {
	for _, fd := range b.watched {
		_ = unix.Close(fd)
	}
	b.watched = b.watched[:0]
}

// Ring wakes a bell's owner, if it has one. It opens the FIFO for reading too, so that no SIGPIPE can follow.
func Ring(path string, tone Tone) error {
	fd, err := open(path, unix.O_RDWR)
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	if err != nil {
		return err
	}
	_, _ = unix.Write(fd, []byte{byte(tone)}) // a full FIFO is ringing already
	return unix.Close(fd)
}

// Manned reports whether a living process has the bell. In doubt it says yes.
func Manned(path string) bool {
	fd, err := open(path, unix.O_WRONLY)
	if err == nil {
		_ = unix.Close(fd)
	}
	return !errors.Is(err, unix.ENXIO) && !errors.Is(err, unix.ENOENT)
}

// Remove clears away a bell whose owner is gone.
func Remove(path string) { _ = unix.Unlink(path) }

func open(path string, flags int) (int, error) {
	return unix.Open(path, flags|unix.O_NONBLOCK|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0)
}
