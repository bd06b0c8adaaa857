package rpc

// This file carries messages both ways after a call. Bulk data goes in pieces, each of which is
// acknowledged once it has been taken, so a slow reader holds up its data and never the link.

import (
	"bytes"
	"io"
	"log/slog"
	"slices"
	"sync"

	"glaunch/launcher/internal/sys/wire"
)

const (
	window = 4 // pieces that may be on their way
	// MostBuffered bounds what a process holds of the pieces of all the streams that PieceSize was told of.
	MostBuffered = 16 << 20
	largestPiece = 256 << 10
	largeFrame   = 32 << 10
)

// PieceSize shares MostBuffered among the streams that lead to one reader.
func PieceSize(streams int) int { return min(MostBuffered/window/max(streams, 1), largestPiece) }

// FirstPiece cuts data after its last whole line that fits, or else where it must.
func FirstPiece(data []byte, size int) (piece, rest []byte) {
	if len(data) <= size {
		return data, nil
	}
	if end := bytes.LastIndexByte(data[:size], '\n'); end >= 0 {
		size = end + 1
	}
	return data[:size], data[size:]
}

// frame without a message acknowledges a piece.
type frame[T any] struct {
	Message *T
	IsPiece bool
}

// LogValue lets the message word itself.
func (f *frame[T]) LogValue() slog.Value {
	if f.Message == nil {
		return slog.StringValue("acknowledgement")
	}
	words, _ := any(f.Message).(slog.LogValuer)
	return slog.AnyValue(words)
}

// Stream is one end of a link that sends Out and receives In. Any goroutine may send, and one may receive.
type Stream[Out, In any] struct {
	link   *wire.Link
	credit chan struct{}
	ended  chan struct{}

	take    func(*In)
	pieces  chan piece[In] // nil until the first
	taken   chan []byte    // the frames of large ones, for the next
	untaken sync.WaitGroup
}

type piece[T any] struct {
	message *T
	frame   []byte
}

// NewStream has take called for each piece, in their order, in a goroutine of their own. It may not keep the piece's bytes.
func NewStream[Out, In any](link *wire.Link, take func(*In)) *Stream[Out, In] {
	return &Stream[Out, In]{link: link, take: take, credit: make(chan struct{}, window), ended: make(chan struct{})}
}

// Send never blocks.
func (s *Stream[Out, In]) Send(message *Out) { s.link.Send(&frame[Out]{Message: message}) }

// SendPiece waits until the other end has room, and fails once the stream is closed.
func (s *Stream[Out, In]) SendPiece(message *Out) error {
	select {
	case s.credit <- struct{}{}:
		s.link.Send(&frame[Out]{message, true})
		return nil
	case <-s.ended:
		return io.ErrClosedPipe
	}
}

// Receive returns the next message that is no piece. Earlier pieces may not have been taken yet.
func (s *Stream[Out, In]) Receive() (*In, error) {
	for {
		var next frame[In]
		memory, err := s.link.ReceiveInto(&next, s.newFrame)
		switch {
		case err != nil:
			return nil, err
		case next.Message == nil:
			<-s.credit
		case next.IsPiece:
			s.queue(piece[In]{next.Message, memory})
		default:
			return next.Message, nil
		}
	}
}

// newFrame spares bulk data the garbage collector.
func (s *Stream[Out, In]) newFrame(size int) []byte {
	if size < largeFrame {
		return make([]byte, size)
	}
	var frame []byte
	select {
	case frame = <-s.taken:
	default:
	}
	return slices.Grow(frame[:0], size)[:size]
}

func (s *Stream[Out, In]) queue(next piece[In]) {
	if s.pieces == nil {
		s.pieces, s.taken = make(chan piece[In], window), make(chan []byte, window)
		go s.takeAll()
	}
	s.untaken.Add(1)
	s.pieces <- next
}

func (s *Stream[Out, In]) takeAll() {
	for next := range s.pieces {
		s.take(next.message)
		if len(next.frame) >= largeFrame && len(s.taken) < window {
			s.taken <- next.frame
		}
		s.link.Send(&frame[Out]{})
		s.untaken.Done()
	}
}

// Flush returns when the pieces received so far have been taken. It is for the receiving goroutine.
func (s *Stream[Out, In]) Flush() { s.untaken.Wait() }

// Close is for the receiving goroutine too, which calls it once. Others end the stream by closing its link.
func (s *Stream[Out, In]) Close() {
	s.link.Close()
	close(s.ended)
	if s.pieces != nil {
		close(s.pieces)
	}
}
