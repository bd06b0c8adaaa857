// Package loopback is a TCP port on 127.0.0.1 that only this process's user can use.
package loopback

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Acceptor listens on a free port. It does without package net, whose start-up every step would pay for.
type Acceptor struct {
	Port int
	file *os.File
}

// Listen opens an Acceptor.
func Listen() (*Acceptor, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	port, err := listenOn(fd)
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return &Acceptor{Port: port, file: os.NewFile(uintptr(fd), "listener")}, nil
}

func listenOn(fd int) (port int, err error) {
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return 0, err
	}
	if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
		return 0, err
	}
	address, err := unix.Getsockname(fd)
	if err != nil {
		return 0, err
	}
	return address.(*unix.SockaddrInet4).Port, nil
}

// Accept waits for a connection from this process's user. Others are dropped without a word,
// so that they can neither start nor fail anything.
func (a *Acceptor) Accept() (*Conn, error) {
	for {
		fd, err := a.acceptAny()
		if errors.Is(err, unix.ECONNABORTED) {
			continue
		} else if err != nil {
			return nil, err
		}
		if peer, err := peerOf(fd); err == nil && peer.uid == os.Geteuid() {
			_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
			conn := NewConn(fd)
			conn.peerInode = peer.inode
			return conn, nil
		}
		_ = unix.Close(fd)
	}
}

func (a *Acceptor) acceptAny() (conn int, err error) {
	waitErr := whenReadable(a.file, func(fd int) bool {
		conn, _, err = unix.Accept4(fd, unix.SOCK_CLOEXEC)
		return !errors.Is(err, unix.EAGAIN)
	})
	return conn, errors.Join(err, waitErr)
}

// Close makes Accept fail.
func (a *Acceptor) Close() { _ = a.file.Close() }

// whenReadable calls done now, and then whenever the file has news, until it returns true.
func whenReadable(file *os.File, done func(fd int) bool) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Read(func(fd uintptr) bool { return done(int(fd)) })
}
