package wire

// This file notices a cut link. The two kernels exchange the heartbeats, so a
// process that is only stopped, or slow to read, keeps its link.

import (
	"errors"
	"net"
	"syscall"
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

func (l *Link) watchForSilence(conn *net.TCPConn) {
	_ = conn.SetKeepAliveConfig(net.KeepAliveConfig{ // fails only on a closed link
		Enable: true, Idle: heartbeat, Interval: heartbeat, Count: int(SilenceLimit/heartbeat) - 1,
	})
	if raw, err := conn.SyscallConn(); err == nil {
		l.checkLater(raw)
	}
}

// checkLater covers the time in which data is in flight, when the kernel sends no heartbeats.
// TCP_USER_TIMEOUT would, but it also gives up on a reader that is merely stopped.
func (l *Link) checkLater(raw syscall.RawConn) {
	time.AfterFunc(heartbeat/2, func() {
		var info *unix.TCPInfo
		var err error
		if raw.Control(func(fd uintptr) { info, err = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO) }) != nil {
			return
		}
		if err == nil && isSilent(info) {
			l.breakOff(ErrSilence)
		}
		l.checkLater(raw)
	})
}

func isSilent(info *unix.TCPInfo) bool {
	const tries = 3
	unanswered := info.Unacked > 0 && info.Retransmits > 0 || info.Probes >= tries
	return unanswered && time.Duration(info.Last_ack_recv)*time.Millisecond >= SilenceLimit
}
