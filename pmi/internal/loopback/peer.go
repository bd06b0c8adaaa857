package loopback

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// established is TCP_ESTABLISHED. A socket that was closed belongs to nobody, and the kernel shows it as root's.
const established = 1

var errPeerGone = errors.New("the peer has closed its socket")

// socket is what the kernel says of one.
type socket struct{ uid, inode int }

// peerOf returns the other end of a loopback connection. TCP has no SO_PEERCRED, so it asks the
// kernel for that socket. Kernels without tcp_diag leave only /proc's table, which takes milliseconds to list.
func peerOf(conn int) (socket, error) {
	peer, err := unix.Getpeername(conn)
	if err != nil {
		return socket{}, err
	}
	own, err := unix.Getsockname(conn)
	if err != nil {
		return socket{}, err
	}
	from, to := peer.(*unix.SockaddrInet4), own.(*unix.SockaddrInet4)
	if found, err := socketByNetlink(from, to); err == nil {
		return found, nil
	}
	return socketByProc(from, to)
}

// Offsets in struct inet_diag_msg, which follows a netlink header.
const (
	diagState = unix.SizeofNlMsghdr + 1
	diagUID   = unix.SizeofNlMsghdr + 64
	diagInode = diagUID + 4
)

func socketByNetlink(from, to *unix.SockaddrInet4) (socket, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return socket{}, err
	}
	defer func() { _ = unix.Close(fd) }()
	if _, err := unix.Write(fd, diagRequest(from, to)); err != nil {
		return socket{}, err
	}
	reply := make([]byte, 1024)
	n, err := unix.Read(fd, reply)
	if err != nil {
		return socket{}, err
	}
	if n < diagInode+4 || binary.NativeEndian.Uint16(reply[4:]) != unix.SOCK_DIAG_BY_FAMILY || reply[diagState] != established {
		return socket{}, errPeerGone
	}
	return socket{int(binary.NativeEndian.Uint32(reply[diagUID:])), int(binary.NativeEndian.Uint32(reply[diagInode:]))}, nil
}

// diagRequest is a netlink header and a struct inet_diag_req_v2 that names one socket.
func diagRequest(from, to *unix.SockaddrInet4) []byte {
	request := make([]byte, unix.SizeofNlMsghdr+56)
	binary.NativeEndian.PutUint32(request, uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST)
	body := request[unix.SizeofNlMsghdr:]
	body[0], body[1] = unix.AF_INET, unix.IPPROTO_TCP
	binary.NativeEndian.PutUint32(body[4:], 1<<established)
	binary.BigEndian.PutUint16(body[8:], uint16(from.Port))
	binary.BigEndian.PutUint16(body[10:], uint16(to.Port))
	copy(body[12:], from.Addr[:])
	copy(body[28:], to.Addr[:])
	binary.NativeEndian.PutUint64(body[48:], ^uint64(0)) // no cookie
	return request
}

func socketByProc(from, to *unix.SockaddrInet4) (socket, error) {
	table, err := os.ReadFile("/proc/net/tcp")
	if err != nil {
		return socket{}, err
	}
	_, row, found := strings.Cut(string(table), fmt.Sprintf(": %s %s %02X ", procAddress(from), procAddress(to), established))
	if !found {
		return socket{}, errPeerGone
	}
	var peer socket
	var queues, timer, retransmits, timeout string
	_, err = fmt.Sscan(row, &queues, &timer, &retransmits, &peer.uid, &timeout, &peer.inode)
	return peer, err
}

func procAddress(a *unix.SockaddrInet4) string {
	return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(a.Addr[:]), a.Port)
}
