package wire

// This file notices a cut link. The two kernels exchange the heartbeats, so a process that is only stopped,
// or slow to read, keeps its link. Whether the process answers too is for its caller to find out, with Ping.

import (
	"errors"
	"math"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	heartbeat = 2 * time.Second
	// defaultPatience is for links that serve one short call.
	defaultPatience = 20 * time.Second
	doubtAfter      = 3 * heartbeat
	tcpLongestRTO   = 44 // TCP_RTO_MAX_MS, from Linux 6.15
)

// ErrSilence is the end of a link whose other end has not answered for too long.
const ErrSilence = unix.ETIMEDOUT

// IsSilence tells a peer that does not answer from one that has hung up.
func IsSilence(err error) bool {
	var timeout net.Error
	return errors.As(err, &timeout) && timeout.Timeout() || errors.Is(err, unix.EHOSTUNREACH) || errors.Is(err, unix.ENETUNREACH)
}

// silence is under the link's lock.
type silence struct {
	patience time.Duration
	onDoubt  func()
	timer    *time.Timer
	tuned    bool
	since    time.Time // zero while the other machine answers
}

// SetPatience sets for how long the other machine may fail to answer.
func (l *Link) SetPatience(patience time.Duration) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.silence.patience = patience
}

// Patience returns that.
func (l *Link) Patience() time.Duration {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.silence.patience
}

// OnDoubt has a function called again and again while the other machine has not answered for some seconds.
func (l *Link) OnDoubt(call func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.silence.onDoubt = call
}

// InDoubt tells whether that is so now.
func (l *Link) InDoubt() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.silence.length() >= doubtAfter
}

// Touch says that the other end has been heard from by another way. After a long outage TCP can take minutes to try again.
func (l *Link) Touch() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.silence.since = time.Time{}
}

func (s *silence) length() time.Duration {
	if s.since.IsZero() {
		return 0
	}
	return time.Since(s.since)
}

// watch begins late, so that a short link costs no system call.
func (l *Link) watch(conn *net.TCPConn) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.silence.timer = time.AfterFunc(heartbeat/2, func() { l.check(conn) })
}

func (l *Link) check(conn *net.TCPConn) {
	l.mutex.Lock()
	s := &l.silence
	if !s.tuned {
		s.tuned = true
		tune(conn)
	}
	switch unanswered, quiet := kernelsView(conn); {
	case !unanswered:
		s.since = time.Time{}
	case s.since.IsZero() || quiet < s.length(): // a stopped reader's machine is asked seldom, so quiet alone proves little
		s.since = time.Now().Add(-min(quiet, heartbeat))
	}
	length, patience, onDoubt := s.length(), s.patience, s.onDoubt
	if !l.closed {
		s.timer.Reset(heartbeat)
	}
	l.mutex.Unlock()
	if length >= patience {
		l.Break(ErrSilence)
	} else if length >= doubtAfter && onDoubt != nil {
		onDoubt()
	}
}

// tune has the kernel send heartbeats, try again promptly if it can, and never give up by itself.
func tune(conn *net.TCPConn) {
	_ = conn.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: heartbeat, Interval: heartbeat}) // fails only on a closed link
	control(conn, func(fd int) {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, math.MaxInt32)
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, tcpLongestRTO, int(heartbeat.Milliseconds()))
	})
}

func kernelsView(conn *net.TCPConn) (unanswered bool, quiet time.Duration) {
	control(conn, func(fd int) {
		if info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			unanswered, quiet = info.Retransmits > 0 || info.Probes > 0, time.Duration(info.Last_ack_recv)*time.Millisecond
		}
	})
	return unanswered, quiet
}

// control does nothing with a connection that is closed, or is no socket.
func control(conn net.Conn, use func(fd int)) {
	if socket, ok := conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { use(int(fd)) })
		}
	}
}
