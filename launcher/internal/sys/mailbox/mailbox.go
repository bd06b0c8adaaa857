// Package mailbox passes functions to the one goroutine that owns some state.
package mailbox

import "sync"

// Mailbox has no limit, so that whoever posts never blocks, the owner included.
type Mailbox struct {
	// Ready has a value whenever Run may have work.
	Ready chan struct{}

	mutex  sync.Mutex
	posted []func()
}

// New returns an empty one.
func New() *Mailbox { return &Mailbox{Ready: make(chan struct{}, 1)} }

// Post is for any goroutine.
func (m *Mailbox) Post(event func()) {
	m.mutex.Lock()
	m.posted = append(m.posted, event)
	m.mutex.Unlock()
	select {
	case m.Ready <- struct{}{}:
	default:
	}
}

// Run calls what has been posted so far, in its order.
func (m *Mailbox) Run() {
	m.mutex.Lock()
	posted := m.posted
	m.posted = nil
	m.mutex.Unlock()
	for _, event := range posted {
		event()
	}
}

// Serve makes the calling goroutine the owner, until stop is closed.
func (m *Mailbox) Serve(stop <-chan struct{}) {
	for {
		select {
		case <-m.Ready:
			m.Run()
		case <-stop:
			return
		}
	}
}
