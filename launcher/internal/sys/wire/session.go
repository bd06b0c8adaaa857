package wire

// This file lets a TLS session be resumed by another of the job's processes. That still agrees on fresh
// keys, but spares a launcher's link the signatures and their checks, which are most of its cost.

import "crypto/tls"

// Session is as secret as a key. A link that cannot resume it shows its credential instead.
type Session struct{ Ticket, State []byte }

// sessionCache implements tls.ClientSessionCache for one link.
type sessionCache struct {
	given  Session
	latest *tls.ClientSessionState
}

func (c *sessionCache) Get(string) (*tls.ClientSessionState, bool) {
	state, err := tls.ParseSessionState(c.given.State)
	if err != nil {
		return nil, false
	}
	resumed, err := tls.NewResumptionState(c.given.Ticket, state)
	return resumed, err == nil
}

func (c *sessionCache) Put(_ string, session *tls.ClientSessionState) { c.latest = session }

// Session is that of a link to another machine, once something has been received. It is for the receiving goroutine.
func (l *Link) Session() (s Session) {
	if ticket, state, _ := l.sessions.latest.ResumptionState(); state != nil {
		s.Ticket = ticket
		s.State, _ = state.Bytes() // without it, the session is not resumed
	}
	return s
}
