package loopback

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Conn is the server's end of a stream socket. Closing it ends every wait.
type Conn struct {
	*os.File
	peerInode int
}

// NewConn takes over a descriptor.
func NewConn(fd int) *Conn {
	_ = unix.SetNonblock(fd, true)
	return &Conn{File: os.NewFile(uintptr(fd), "connection")}
}

// PeerSocket names the other end of an accepted connection, as /proc/PID/fd does.
func (c *Conn) PeerSocket() string { return "socket:[" + strconv.Itoa(c.peerInode) + "]" }

// Control calls use with the descriptor, unless the connection is closed.
func (c *Conn) Control(use func(fd int)) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

// Peek waits for so many bytes and leaves them to be read. It returns fewer if the connection ends first.
func (c *Conn) Peek(size int) (first string) {
	buffer := make([]byte, size)
	_ = whenReadable(c.File, func(fd int) bool {
		isLast := hungUp(fd)
		count, _, _ := unix.Recvfrom(fd, buffer, unix.MSG_PEEK)
		first = string(buffer[:max(count, 0)])
		return count == size || isLast
	})
	return first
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
