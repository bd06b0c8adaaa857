// Package wire carries plain data between glaunch's processes, over links that only the job's owner can open.
package wire

// This file frames messages on a connection.

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/stack"
)

const (
	// MaxFrame bounds one message.
	MaxFrame   = 256 << 20
	headerSize = 4
	// A ping and its answer are headers with sizes that no message has.
	ping, pong = MaxFrame + 2, MaxFrame + 3
)

// Link is an authenticated connection. Any goroutine may send, and one may receive.
type Link struct {
	ID uint64 // random, and the same at both ends once a call has opened it

	conn     net.Conn
	raw      net.Conn // beneath TLS
	reader   *bufio.Reader
	sessions sessionCache
	records  *gatherer   // between conn and raw, if they differ
	pinged   atomic.Bool // and nothing has arrived since

	mutex   sync.Mutex
	queued  []byte
	spare   []byte // the writer's last batch, whose memory the queue takes next
	writing bool
	silence silence
	closed  bool
	cause   error // why the link was broken off
}

func newLink(conn, raw net.Conn) *Link {
	return &Link{conn: conn, raw: raw, reader: bufio.NewReader(conn), ID: rand.Uint64(), silence: silence{patience: defaultPatience}}
}

// Send queues what the pointers point to, and skips nil. It never blocks, so two ends that answer each other
// cannot deadlock; whoever sends in bulk waits for acknowledgements. A failure shows in Receive.
func (l *Link) Send(pointers ...any) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.closed {
		return
	}
	for _, pointer := range pointers {
		if pointer != nil {
			l.queued = appendFrame(l.queued, pointer)
		}
	}
	l.flush()
}

// Ping tells whether anything has arrived since the last ping, and if so sends another. It is answered by the other end's Receive.
func (l *Link) Ping() (answered bool) {
	if l.pinged.Swap(true) {
		return false
	}
	l.sendHeader(ping)
	return true
}

func (l *Link) sendHeader(size uint32) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !l.closed {
		l.queued = binary.BigEndian.AppendUint32(l.queued, size)
		l.flush()
	}
}

func (l *Link) flush() {
	if !l.writing {
		l.writeAtOnce()
	}
	if !l.writing && len(l.queued) > 0 {
		l.writing = true
		stack.Go(l.write)
	}
}

// logFrame names a message by its type, and leaves out what it holds unless it can word itself.
func logFrame(verb string, pointer any, size int) {
	if slog.Default().Enabled(context.Background(), slog.LevelDebug) {
		words, _ := pointer.(slog.LogValuer)
		slog.Debug(verb, "type", path.Base(strings.TrimSuffix(fmt.Sprintf("%T", pointer), "]")), "kind", words, "bytes", size)
	}
}

func appendFrame(queued []byte, pointer any) []byte {
	start := len(queued)
	queued = codec.Encode(append(queued, make([]byte, headerSize)...), pointer)
	logFrame("sent", pointer, len(queued)-start)
	binary.BigEndian.PutUint32(queued[start:], uint32(min(len(queued)-start-headerSize, MaxFrame+1)))
	return queued
}

// writeAtOnce gives a local socket what it has room for. That much arrives even if this process dies next.
func (l *Link) writeAtOnce() {
	if _, isLocal := l.conn.(*net.UnixConn); isLocal {
		control(l.conn, func(fd int) {
			written, _ := unix.Write(fd, l.queued) // the writer meets any failure again
			l.queued = l.queued[:copy(l.queued, l.queued[max(written, 0):])]
		})
	}
}

// IsLocal tells whether the other end is on this machine.
func (l *Link) IsLocal() bool { return l.PeerAddress() == "" }

// HasHungUp tells whether the other end is gone, even if what it sent has not all been read.
func (l *Link) HasHungUp() (gone bool) {
	control(l.raw, func(fd int) {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
		gone = ready > 0
	})
	return gone
}

func (l *Link) write() {
	for batch := l.nextBatch(); batch != nil; batch = l.nextBatch() {
		write := func() { _, _ = l.conn.Write(batch) } // the reader sees the failure, after what had already arrived
		if len(batch) > recordBytes && !l.IsLocal() {
			l.records.during(write)
		} else {
			write()
		}
	}
}

func (l *Link) nextBatch() []byte {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.writing = len(l.queued) > 0
	if !l.writing {
		return nil
	}
	l.spare, l.queued = l.queued, l.spare[:0]
	return l.spare
}

// Receive fills in what pointer points to with the next message.
func (l *Link) Receive(pointer any) error {
	_, err := l.ReceiveInto(pointer, func(size int) []byte { return make([]byte, size) }) // the sender is the job's owner, and untouched pages cost nothing
	return err
}

// ReceiveInto is Receive for a caller that reuses memory. The message's byte slices lie in the frame that newFrame gave.
func (l *Link) ReceiveInto(pointer any, newFrame func(size int) []byte) (frame []byte, err error) {
	size, err := l.readHeader()
	if err == nil {
		frame = newFrame(size)
		_, err = io.ReadFull(l.reader, frame)
	}
	if err != nil {
		return nil, l.explain(err)
	}
	defer logFrame("received", pointer, headerSize+size)
	return frame, codec.Decode(frame, pointer)
}

// explain prefers the reason for which the link was broken off.
func (l *Link) explain(err error) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.cause != nil {
		return l.cause
	}
	return err
}

// readHeader answers pings on its way to a message.
func (l *Link) readHeader() (int, error) {
	var header [headerSize]byte
	for {
		if _, err := io.ReadFull(l.reader, header[:]); err != nil {
			return 0, err
		}
		l.pinged.Store(false)
		switch size := binary.BigEndian.Uint32(header[:]); {
		case size == ping:
			l.sendHeader(pong)
		case size <= MaxFrame:
			return int(size), nil
		case size != pong:
			return 0, fmt.Errorf("a message is larger than %d MiB", MaxFrame>>20)
		}
	}
}

// PeerAddress is the other machine's IP address, or empty for a link within this one.
func (l *Link) PeerAddress() string {
	if peer, isRemote := l.raw.RemoteAddr().(*net.TCPAddr); isRemote {
		return peer.IP.String()
	}
	return ""
}

// Close ends the link at once, and drops what is still queued.
func (l *Link) Close() { l.Break(nil) }

// BreakWith has the end of ctx break the link, until stop is called.
func (l *Link) BreakWith(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { l.Break(context.Cause(ctx)) })
}

// IsClosed tells whether this end is.
func (l *Link) IsClosed() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.closed
}

// Break is Close with a cause, which Receive returns.
func (l *Link) Break(cause error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !l.closed {
		l.closed, l.cause, l.queued, l.spare = true, cause, nil, nil
		_ = l.raw.Close()
	}
	if l.silence.timer != nil {
		l.silence.timer.Stop()
	}
}

// Finish waits for the other end to hang up. Closing first could discard what it has not read yet.
func (l *Link) Finish() {
	for size, err := l.readHeader(); err == nil; size, err = l.readHeader() {
		_, _ = l.reader.Discard(size) // a failure shows in the next header
	}
	l.Close()
}
