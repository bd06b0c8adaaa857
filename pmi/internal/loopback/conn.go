package loopback

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Conn is the server's end of a stream socket. Closing it ends every wait.
type Conn struct{ *os.File }

// NewConn takes over a descriptor.
func NewConn(fd int) *Conn {
	_ = unix.SetNonblock(fd, true)
	return &Conn{os.NewFile(uintptr(fd), "connection")}
}

// Control calls use with the descriptor, unless the connection is closed.
func (c *Conn) Control(use func(fd int)) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

// Peek waits for the first byte and leaves it to be read.
func (c *Conn) Peek() (first byte, came bool) {
	buffer := make([]byte, 1)
	_ = whenReadable(c.File, func(fd int) bool {
		count, _, err := unix.Recvfrom(fd, buffer, unix.MSG_PEEK)
		came = count == 1
		return !errors.Is(err, unix.EAGAIN)
	})
	return buffer[0], came
}

// HangUp lets reads give what is queued and then the end, whoever holds the other side.
func (c *Conn) HangUp() {
	c.Control(func(fd int) { _ = unix.Shutdown(fd, unix.SHUT_RDWR) })
}

// HungUp says whether nothing more can arrive.
func (c *Conn) HungUp() bool {
	gone := true
	c.Control(func(fd int) { gone = hungUp(fd) })
	return gone
}

// AwaitHangUp reads nothing, so another process can be serving the connection.
func (c *Conn) AwaitHangUp() { _ = whenReadable(c.File, hungUp) }

func hungUp(fd int) bool {
	for {
		count, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return count > 0
		}
	}
}
