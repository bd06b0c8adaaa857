// Package wire carries plain data between glaunch's processes, over links that only the job's owner can open.
package wire

// This file frames messages on a connection.

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/sys/codec"
)

const (
	// MaxFrame bounds one message.
	MaxFrame   = 256 << 20
	headerSize = 4
)

// Link is an authenticated connection. Any goroutine may send, and one may receive.
type Link struct {
	conn   net.Conn
	raw    net.Conn // beneath TLS
	reader *bufio.Reader

	mutex   sync.Mutex
	queued  []byte
	writing bool
	watch   *time.Timer // while data is in flight to another machine
	closed  bool
	cause   error // why the link was broken off
}

func newLink(conn, raw net.Conn) *Link {
	return &Link{conn: conn, raw: raw, reader: bufio.NewReader(conn)}
}

// Send queues what the pointers point to. It never blocks, so two ends that answer each other
// cannot deadlock; whoever sends in bulk waits for acknowledgements. A failure shows in Receive.
func (l *Link) Send(pointers ...any) {
	l.enqueue(func(queued []byte) []byte {
		for _, pointer := range pointers {
			queued = appendFrame(queued, func(framed []byte) []byte { return codec.Encode(framed, pointer) })
		}
		return queued
	})
}

func appendFrame(queued []byte, appendBody func([]byte) []byte) []byte {
	start := len(queued)
	queued = appendBody(append(queued, make([]byte, headerSize)...))
	binary.BigEndian.PutUint32(queued[start:], uint32(min(len(queued)-start-headerSize, MaxFrame+1)))
	return queued
}

func (l *Link) enqueue(appendFrames func([]byte) []byte) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.closed {
		return
	}
	if l.queued = appendFrames(l.queued); l.writing {
		return
	}
	if l.writeAtOnce(); len(l.queued) > 0 {
		l.beginWriting()
		go l.write()
	}
}

// writeAtOnce gives a local socket what it has room for. That much arrives even if this process dies next.
func (l *Link) writeAtOnce() {
	local, isLocal := l.conn.(*net.UnixConn)
	if !isLocal {
		return
	}
	if raw, err := local.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // the writer meets any failure again
			written, _ := unix.Write(int(fd), l.queued)
			l.queued = l.queued[:copy(l.queued, l.queued[max(written, 0):])]
		})
	}
}

// IsLocal tells whether the other end is on this machine.
func (l *Link) IsLocal() bool { return l.PeerAddress() == "" }

// HasHungUp tells whether the other end is gone, even if what it sent has not all been read.
func (l *Link) HasHungUp() (gone bool) {
	if socket, ok := l.raw.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) {
				ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
				gone = ready > 0
			})
		}
	}
	return gone
}

func (l *Link) write() {
	for batch := l.nextBatch(nil); batch != nil; batch = l.nextBatch(batch) {
		_, _ = l.conn.Write(batch) // the reader sees the failure, after what had already arrived
	}
}

func (l *Link) nextBatch(spare []byte) (batch []byte) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.writing = len(l.queued) > 0; !l.writing {
		return nil
	}
	batch, l.queued = l.queued, spare[:0]
	return batch
}

// Receive fills in what pointer points to with the next message.
func (l *Link) Receive(pointer any) error {
	frame, err := l.readFrame()
	if err == nil {
		return codec.Decode(frame, pointer)
	}
	return l.explain(err)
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

func (l *Link) readFrame() ([]byte, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(l.reader, header[:]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(header[:]))
	if size > MaxFrame {
		return nil, fmt.Errorf("a message is larger than %d MiB", MaxFrame>>20)
	}
	frame := make([]byte, size) // the sender is the job's owner, and untouched pages cost nothing
	_, err := io.ReadFull(l.reader, frame)
	return frame, err
}

// PeerAddress is the other machine's IP address, or empty for a link within this one.
func (l *Link) PeerAddress() string {
	if peer, isRemote := l.raw.RemoteAddr().(*net.TCPAddr); isRemote {
		return peer.IP.String()
	}
	return ""
}

// Close ends the link at once, and drops what is still queued.
func (l *Link) Close() { l.breakOff(nil) }

func (l *Link) breakOff(cause error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !l.closed {
		l.closed, l.cause, l.queued = true, cause, nil
		_ = l.raw.Close()
	}
}

// Finish waits for the other end to hang up. Closing first could discard what it has not read yet.
func (l *Link) Finish() {
	_, _ = io.Copy(io.Discard, l.reader)
	l.Close()
}
