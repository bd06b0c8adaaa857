package rpc

import (
	"bytes"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/wire"
)

func TestACallReturnsTheReplyOrTheRefusal(t *testing.T) {
	double := func(number int) (reply int, err error) {
		near, far := wire.Pipe()
		go Handler(func(_ protocol.Service, link *wire.Link) {
			Answer(link, func(asked int) (int, error) {
				if asked < 0 {
					return 0, protocol.ErrRetired
				}
				return 2 * asked, nil
			})
		}).Serve(far)
		err = Call(near, "n1", "double", &number, &reply)
		return reply, err
	}
	if got, err := double(21); got != 42 || err != nil {
		t.Error(got, err)
	}
	if _, err := double(-1); !errors.Is(err, protocol.ErrRetired) {
		t.Error(err)
	}
}

func TestASlowReaderHoldsUpThePiecesAndNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := wire.Pipe()
		taken, sent := make(chan int), atomic.Int32{}
		sender, receiver := NewStream[int, int](near, nil), NewStream[int](far, func(piece *int) { taken <- *piece })
		go func() { _, _ = sender.Receive(); sender.Close() }()
		go func() {
			for piece := 0; sender.SendPiece(&piece) == nil; piece++ {
				sent.Add(1)
			}
		}()
		time.AfterFunc(time.Second, func() { sender.Send(new(-1)) })
		if got, err := receiver.Receive(); err != nil || *got != -1 || sent.Load() != window {
			t.Errorf("%v after %d pieces", err, sent.Load())
		}
		receiver.Close()
		for want := range window {
			if got := <-taken; got != want {
				t.Errorf("piece %d came as number %d", got, want)
			}
		}
	})
}

func TestPiecesShareOneBound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		streams := rapid.IntRange(1, 100_000).Draw(t, "streams")
		if size := PieceSize(streams); size < 1 || streams*window*size > MostBuffered {
			t.Fatalf("pieces of %d bytes", size)
		}
		data, size := rapid.SliceOfN(rapid.SampledFrom([]byte("ab\n")), 1, 40).Draw(t, "data"), rapid.IntRange(1, 20).Draw(t, "size")
		piece, rest := FirstPiece(data, size)
		cutsALine := len(rest) > 0 && piece[len(piece)-1] != '\n'
		if len(piece) > size || string(piece)+string(rest) != string(data) || cutsALine && bytes.IndexByte(piece, '\n') >= 0 {
			t.Fatalf("%q, %q", piece, rest)
		}
	})
}
