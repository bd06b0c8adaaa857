package wire

// This file notices a cut link. The two kernels exchange the heartbeats, so a
// process that is only stopped, or slow to read, keeps its link.

import (
	"errors"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// SilenceLimit is how long the other machine may fail to answer.
const SilenceLimit = 10 * time.Second

const heartbeat = 2 * time.Second

// ErrSilence is the end of a link whose other machine has not answered for SilenceLimit.
const ErrSilence = unix.ETIMEDOUT

// IsSilence tells a machine that does not answer from one that has hung up.
func IsSilence(err error) bool {
	var timeout net.Error
	return errors.As(err, &timeout) && timeout.Timeout() || errors.Is(err, unix.EHOSTUNREACH) || errors.Is(err, unix.ENETUNREACH)
}

func keepAlive(conn *net.TCPConn) {
	_ = conn.SetKeepAliveConfig(net.KeepAliveConfig{ // fails only on a closed link
		Enable: true, Idle: heartbeat, Interval: heartbeat, Count: int(SilenceLimit/heartbeat) - 1,
	})
}

// beginWriting watches the link while data is in flight, when the kernel sends no heartbeats. TCP_USER_TIMEOUT
// would, but it also gives up on a reader that is merely stopped. It is called with the lock held.
func (l *Link) beginWriting() {
	l.writing = true
	if conn, isRemote := l.raw.(*net.TCPConn); isRemote && l.watch == nil {
		l.watch = time.AfterFunc(heartbeat/2, func() { l.check(conn) })
	}
}

// check ends the watch once all has arrived, so that thousands of idle links cost their process nothing.
func (l *Link) check(conn *net.TCPConn) {
	l.mutex.Lock()
	inFlight, silent := flightOf(conn)
	if !l.closed && (inFlight || l.writing) {
		l.watch.Reset(heartbeat / 2)
	} else {
		l.watch = nil
	}
	l.mutex.Unlock()
	if silent {
		l.breakOff(ErrSilence)
	}
}

func flightOf(conn *net.TCPConn) (inFlight, silent bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // fails only on a closed link
			unacknowledged, err := unix.IoctlGetUint32(int(fd), unix.SIOCOUTQ)
			inFlight = err != nil || unacknowledged > 0
			info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
			silent = err == nil && isSilent(info)
		})
	}
	return inFlight, silent
}

func isSilent(info *unix.TCPInfo) bool {
	const tries = 3
	unanswered := info.Unacked > 0 && info.Retransmits > 0 || info.Probes >= tries
	return unanswered && time.Duration(info.Last_ack_recv)*time.Millisecond >= SilenceLimit
}
