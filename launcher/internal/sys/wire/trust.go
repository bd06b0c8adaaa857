package wire

// This file decides who may open a link: on one machine the same user, between machines whoever has the job's key.

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// HandshakeLimit is how long a new connection has to prove itself.
	HandshakeLimit = 10 * time.Second
	// HandshakesAtOnce bounds those of one process, which would otherwise starve each other past their limits.
	HandshakesAtOnce = 256
	connectLimit     = 4 * time.Second
)

// Secret is a job's key. Both ends of a link show the same certificate, and accept no other.
type Secret struct {
	Key         []byte
	Certificate []byte
}

// NewSecret makes a random key. It is on P-256, whose tables are in the binary: Ed25519's take each launcher a millisecond.
func NewSecret() (Secret, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Secret{}, err
	}
	raw, err := key.Bytes()
	if err != nil {
		return Secret{}, err
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return Secret{raw, certificate}, err
}

func (s Secret) config(key *ecdsa.PrivateKey) *tls.Config {
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		CurvePreferences:            []tls.CurveID{tls.CurveP256},
		Certificates:                []tls.Certificate{{Certificate: [][]byte{s.Certificate}, PrivateKey: key}},
		DynamicRecordSizingDisabled: true,
		ClientAuth:                  tls.RequireAnyClientCert,
		SessionTicketsDisabled:      true,
		InsecureSkipVerify:          true, // there is no authority to ask; VerifyConnection pins the certificate
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) != 1 || !bytes.Equal(state.PeerCertificates[0].Raw, s.Certificate) {
				return errors.New("the other end does not have the job's key")
			}
			return nil
		},
	}
}

// Dial opens a link to HOST:PORT, or to a local socket named @NAME. It waits for
// a peer that is only slow or suspended, since a machine that has gone shows as silence.
func (s Secret) Dial(address string) (*Link, error) {
	conn, err := Connect(address)
	if err != nil {
		return nil, err
	}
	return s.authenticate(conn, tls.Client)
}

// Connect reaches an address, and proves nothing.
func Connect(address string) (net.Conn, error) {
	if !strings.HasPrefix(address, "@") {
		return (&net.Dialer{Timeout: connectLimit, KeepAlive: -1}).Dial("tcp", address)
	}
	for ; ; time.Sleep(heartbeat / 100) {
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: address})
		if err == nil {
			return conn, nil
		}
		if !errors.Is(err, unix.EAGAIN) { // the queue of callers is full
			return nil, err
		}
	}
}

// Admit opens a link on an accepted connection, or closes it.
func (s Secret) Admit(conn net.Conn) (*Link, error) {
	if _, isLocal := conn.(*net.UnixConn); !isLocal {
		_ = conn.SetDeadline(time.Now().Add(HandshakeLimit)) // fails only on a closed connection
		defer func() { _ = conn.SetDeadline(time.Time{}) }()
	}
	return s.authenticate(conn, tls.Server)
}

func (s Secret) authenticate(conn net.Conn, side func(net.Conn, *tls.Config) *tls.Conn) (link *Link, err error) {
	switch conn := conn.(type) {
	case *net.UnixConn:
		link, err = newLink(conn, conn), checkUser(conn)
	case *net.TCPConn:
		link, err = s.secure(conn, side)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return link, nil
}

func (s Secret) secure(conn *net.TCPConn, side func(net.Conn, *tls.Config) *tls.Conn) (*Link, error) {
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), s.Key)
	if err != nil {
		return nil, err
	}
	secured := side(conn, s.config(key))
	link := newLink(secured, conn)
	keepAlive(conn)
	if err := link.shakeHands(secured); err != nil {
		return nil, link.explain(err)
	}
	return link, nil
}

// shakeHands counts as one long write, so that a machine which goes silent meanwhile is noticed.
func (l *Link) shakeHands(secured *tls.Conn) error {
	l.mutex.Lock()
	l.beginWriting()
	l.mutex.Unlock()
	defer l.nextBatch(nil) // which ends the write, since nobody else has the link yet
	return secured.Handshake()
}

var errStranger = errors.New("the other end belongs to another user")

func checkUser(conn *net.UnixConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var peer *unix.Ucred
	if closed := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) }); closed != nil {
		return closed
	}
	if err == nil && int(peer.Uid) != os.Geteuid() {
		return fmt.Errorf("%w (uid %d)", errStranger, peer.Uid)
	}
	return err
}

// maxStrangers bounds the connections that have not proved themselves yet. Beyond it
// the oldest is dropped, so that silent ones can neither use up descriptors nor shut out the owner.
const maxStrangers = 512

// Serve hands each admitted link to a goroutine of its own, until the listener is closed.
func (s Secret) Serve(listener net.Listener, handle func(*Link)) {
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
		go func() {
			if link, err := s.Admit(conn); claim(pending) != nil && err == nil {
				handle(link)
			}
		}()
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
