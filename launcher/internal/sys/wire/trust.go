package wire

// This file opens links. On one machine both ends must be the same user's, and between machines they show credentials.

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"glaunch/launcher/internal/sys/stack"

	"golang.org/x/sys/unix"
)

const (
	// HandshakeLimit is how long a new connection has to prove itself.
	HandshakeLimit = 10 * time.Second
	// HandshakesAtOnce bounds those of one process, which would otherwise starve each other past their limits.
	HandshakesAtOnce = 256
	connectLimit     = 4 * time.Second
)

// Dial opens a link to the agent that has a socket: through that, or else at an address of the form HOST:PORT.
// It waits for a peer that is only slow or suspended, for as long as ctx lasts.
func (c Credential) Dial(ctx context.Context, socket, address string, session Session) (*Link, error) {
	if address == "" {
		return dialLocal(ctx, socket, time.Now().Add(time.Hour))
	}
	conn, err := Connect(ctx, address)
	if err != nil {
		return nil, err
	}
	return c.secure(ctx, conn, tls.Client, ownsSocket(socket), session)
}

// Connect reaches an address, and proves nothing.
func Connect(ctx context.Context, address string) (net.Conn, error) {
	return (&net.Dialer{Timeout: connectLimit, KeepAlive: -1}).DialContext(ctx, "tcp", address)
}

// dialLocal tries again until the deadline while the queue of callers is full.
func dialLocal(ctx context.Context, socket string, deadline time.Time) (*Link, error) {
	for ; ; time.Sleep(heartbeat / 100) {
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
		if err == nil {
			return local(conn)
		}
		if !errors.Is(err, unix.EAGAIN) || ctx.Err() != nil || !time.Now().Before(deadline) {
			return nil, err
		}
	}
}

func local(conn *net.UnixConn) (*Link, error) {
	if err := checkUser(conn); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return newLink(conn, conn), nil
}

// admit opens a link on an accepted connection, or closes it.
func (c Credential) admit(conn net.Conn) (*Link, error) {
	if conn, isLocal := conn.(*net.UnixConn); isLocal {
		return local(conn)
	}
	_ = conn.SetDeadline(time.Now().Add(HandshakeLimit)) // fails only on a closed connection
	defer func() { _ = conn.SetDeadline(time.Time{}) }()
	return c.secure(context.Background(), conn, tls.Server, c.admits, Session{})
}

func (c Credential) secure(ctx context.Context, conn net.Conn, side func(net.Conn, *tls.Config) *tls.Conn, check func(tls.ConnectionState) error, session Session) (*Link, error) {
	config, records := c.config(check), &gatherer{Conn: conn}
	secured := side(records, config)
	link := newLink(secured, conn)
	link.records, link.sessions.given, config.ClientSessionCache = records, session, &link.sessions
	link.watch(conn.(*net.TCPConn))
	defer link.BreakWith(ctx)()
	if err := secured.Handshake(); err != nil {
		link.Break(err)
		return nil, link.explain(err)
	}
	return link, nil
}

var errStranger = errors.New("the other end belongs to another user")

func checkUser(conn *net.UnixConn) error {
	peer, err := (*unix.Ucred)(nil), net.ErrClosed
	control(conn, func(fd int) { peer, err = unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err == nil && int(peer.Uid) != os.Geteuid() {
		return fmt.Errorf("%w (uid %d)", errStranger, peer.Uid)
	}
	return err
}

// maxStrangers bounds the connections that have not proved themselves yet. Beyond it
// the oldest is dropped, so that silent ones can neither use up descriptors nor shut out the owner.
const maxStrangers = 512

// Serve hands each admitted link to a goroutine of its own, until the listener is closed.
func (c Credential) Serve(listener net.Listener, handle func(*Link)) {
	var strangers [maxStrangers]chan net.Conn
	for turn := 0; ; turn = (turn + 1) % maxStrangers {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors
			time.Sleep(heartbeat / 20)
			continue
		}
		if oldest := claim(strangers[turn]); oldest != nil {
			_ = oldest.Close()
		}
		pending := make(chan net.Conn, 1)
		pending <- conn
		strangers[turn] = pending
		stack.Go(func() {
			if link, err := c.admit(conn); claim(pending) != nil && err == nil {
				handle(link)
			}
		})
	}
}

// claim gives a pending connection to one caller only.
func claim(pending chan net.Conn) net.Conn {
	select {
	case conn := <-pending:
		return conn
	default:
		return nil
	}
}
