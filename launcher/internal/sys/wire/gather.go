package wire

import (
	"net"
	"sync"
)

const (
	recordBytes   = 16 << 10
	gatheredBytes = 128 << 10 // the most that is held back
)

// gatherer lies beneath TLS, which writes each record by itself. It joins those of one batch.
type gatherer struct {
	net.Conn
	mutex     sync.Mutex
	gathering bool
	held      []byte
}

func (g *gatherer) Write(record []byte) (int, error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if !g.gathering {
		return g.Conn.Write(record)
	}
	g.held = append(g.held, record...)
	if len(g.held) < gatheredBytes {
		return len(record), nil
	}
	return len(record), g.flush()
}

func (g *gatherer) flush() error {
	_, err := g.Conn.Write(g.held)
	g.held = g.held[:0]
	return err
}

// during gathers what write sends.
func (g *gatherer) during(write func()) {
	g.mutex.Lock()
	g.gathering = true
	g.mutex.Unlock()
	write()
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.gathering = false
	_ = g.flush() // the reader sees the failure
}
