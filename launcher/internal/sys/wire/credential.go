package wire

// This file decides who may open a link between machines. Each daemon makes its own key, which never leaves its host.
// A caller knows the key of whom it calls by its fingerprint, and shows a certificate that the job's coordinator has signed.

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"math/big"
	"time"
)

// Credential is one host's. The zero value serves local links.
type Credential struct {
	Key         []byte // private
	Certificate []byte
	Issuer      []byte // the public key whose certificates are accepted
}

// NewCredential makes a key that is its own issuer. It is on P-256, whose tables are in the binary: Ed25519's take each launcher a millisecond.
func NewCredential() (c Credential, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err == nil {
		c.Key, err = key.Bytes()
	}
	if err == nil {
		c.Issuer = c.PublicKey()
		c.Certificate, err = c.Certify(c.Issuer)
	}
	return c, err
}

// PublicKey is empty without a key.
func (c Credential) PublicKey() (public []byte) {
	if key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), c.Key); err == nil {
		public, _ = key.PublicKey.Bytes() // that of a valid key is valid
	}
	return public
}

// Certify signs a certificate for another's public key.
func (c Credential) Certify(public []byte) ([]byte, error) {
	signer, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), c.Key)
	if err != nil {
		return nil, err
	}
	subject, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), public)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}
	return x509.CreateCertificate(rand.Reader, template, template, subject, signer)
}

// SocketOf names the local socket of a key's owner. Whoever has the name thus has the key's fingerprint too.
func SocketOf(public []byte) string {
	sum := sha256.Sum256(public)
	return "@glaunch-agent-" + base64.RawURLEncoding.EncodeToString(sum[:20])
}

// ownsSocket is the caller's check.
func ownsSocket(socket string) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		if key, ok := state.PeerCertificates[0].PublicKey.(*ecdsa.PublicKey); ok {
			if public, err := key.Bytes(); err == nil && SocketOf(public) == socket {
				return nil
			}
		}
		return errors.New("the other end does not have the key of the job's agent")
	}
}

// admits is the server's check. Only a handshake that has passed it gives a session to resume.
func (c Credential) admits(state tls.ConnectionState) error {
	if state.DidResume {
		return nil
	}
	peer := state.PeerCertificates[0]
	issuer, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), c.Issuer)
	signed := sha256.Sum256(peer.RawTBSCertificate)
	if err != nil || !ecdsa.VerifyASN1(issuer, signed[:], peer.Signature) {
		return errors.New("the other end has no certificate of the job's")
	}
	return nil
}

// IsOf tells whether two credentials belong to the same coordinator's job.
func (c Credential) IsOf(other Credential) bool { return bytes.Equal(c.Issuer, other.Issuer) }

func (c Credential) certificate() (*tls.Certificate, error) {
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), c.Key)
	return &tls.Certificate{Certificate: [][]byte{c.Certificate}, PrivateKey: key}, err
}

func (c Credential) config(check func(tls.ConnectionState) error) *tls.Config {
	config := &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		CurvePreferences:            []tls.CurveID{tls.CurveP256},
		GetCertificate:              func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.certificate() },
		GetClientCertificate:        func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c.certificate() },
		DynamicRecordSizingDisabled: true,
		ClientAuth:                  tls.RequireAnyClientCert, // so both ends have one
		InsecureSkipVerify:          true,                     // names and dates mean nothing here; VerifyConnection decides
		VerifyConnection:            check,
	}
	config.SetSessionTicketKeys([][32]byte{sha256.Sum256(append([]byte("glaunch tickets "), c.Key...))})
	return config
}
