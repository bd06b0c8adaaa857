package remote

// This file serves the ledger to one client.

import (
	"context"
	"errors"
	"io"
	"sync"
	"syscall"
	"time"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/file"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/wire"
)

// graceAfterReset is short, since a client that dies with something unread resets its link too.
const graceAfterReset = 5 * time.Second

type session struct {
	link    *wire.Link
	file    *file.Ledger
	calls   sync.WaitGroup
	cancels sync.Map // by call
}

// Serve answers a client until its link ends. A client that hung up has died, and its steps are reaped.
// After any other end, as after this process's death, they are kept for it to take up through another link.
func Serve(link *wire.Link, stateDir string, cleanUp ledger.CleanUp) error {
	opened, err := file.Open(stateDir, cleanUp)
	if err != nil {
		defer link.Close()
		for c := (call{}); link.Receive(&c) == nil && c.Method != callAdopt && c.Method != callLeave; {
			link.Send(&reply{Call: c.Ticket.Call, Error: protocol.ErrorOf(err)})
		}
		return err
	}
	s := &session{link: link, file: opened}
	linked, detach := context.WithCancelCause(context.Background())
	grace := s.receive(linked)
	link.Close()
	if grace > 0 {
		detach(ledger.ErrDetached)
	}
	detach(nil)
	s.calls.Wait()
	hadSteps, err := opened.Leave(grace)
	if hadSteps && grace < ledger.Grace {
		time.Sleep(grace)
		err = errors.Join(err, opened.Reap())
	}
	return errors.Join(err, opened.Close())
}

func graceAfter(end error) time.Duration {
	switch {
	case errors.Is(end, io.EOF) || errors.Is(end, io.ErrUnexpectedEOF):
		return 0
	case errors.Is(end, syscall.ECONNRESET):
		return graceAfterReset
	}
	return ledger.Grace
}

// receive returns when the link ends, and says how long the client's steps are to be kept.
func (s *session) receive(linked context.Context) time.Duration {
	for relayed := false; ; {
		var c call
		if err := s.link.Receive(&c); err != nil && relayed {
			return ledger.Grace
		} else if err != nil {
			return graceAfter(err)
		}
		switch c.Method {
		case callRelayed:
			relayed = true
		case callLeave:
			return c.Grace
		case callCancel:
			if cancel, found := s.cancels.Load(c.Ticket.Call); found {
				cancel.(context.CancelFunc)()
			}
		case callAdopt: // before the calls that follow
			if err := s.file.Adopt(c.Ticket, c.StepID); errors.Is(err, protocol.ErrNotBooked) {
				s.link.Send(&reply{News: &news{StepID: c.StepID}})
			} else if err != nil { // the client will try again
				return ledger.Grace
			}
		default:
			ctx, cancel := context.WithCancel(linked)
			s.cancels.Store(c.Ticket.Call, cancel)
			s.calls.Go(func() {
				defer s.cancels.Delete(c.Ticket.Call)
				defer cancel()
				s.link.Send(s.perform(ctx, &c))
			})
		}
	}
}

func (s *session) perform(ctx context.Context, c *call) *reply {
	r := &reply{Call: c.Ticket.Call}
	waiting := func(reason string) { s.link.Send(&reply{Call: c.Ticket.Call, Waiting: reason}) }
	var err error
	switch c.Method {
	case callBook:
		r.Booking, err = s.file.BookFor(ctx, c.Ticket, *c.Request, waiting)
	case callRebook:
		r.Booking, err = s.file.RebookFor(ctx, c.Ticket, c.StepID, *c.Request, waiting)
	case callListen:
		err = s.file.ListenFor(c.Ticket, c.StepID, c.Count, func(sent ledger.Delivery) { s.link.Send(&reply{News: &news{c.StepID, &sent}}) })
	case callIdentify:
		err = s.file.Identify(c.StepID, c.Slurm)
	case callRelease:
		err = s.file.Release(c.StepID, c.Outcome)
	case callUsage:
		r.Usage, err = s.file.Usage()
	case callSteps:
		r.Steps, err = s.file.Steps()
	case callSignal:
		err = s.file.Signal(c.StepID, c.Signal)
	case callHistory:
		r.History, err = s.readHistory(int64(c.Count))
	case callShrink:
		err = s.file.Shrink(c.StepID, c.Keep)
	case callReserveStepIDs:
		r.FirstID, err = s.file.ReserveStepIDs(c.Count)
	case callRemember:
		err = s.file.Remember(c.Records, c.File)
	case callWanted:
		r.Nodes, err = s.file.Wanted()
	case callAnnounce:
		err = s.file.AnnounceFor(c.Ticket, c.Farm)
	}
	r.Error = protocol.ErrorOf(err)
	return r
}

func (s *session) readHistory(offset int64) ([]byte, error) {
	files, err := s.file.History()
	if err != nil {
		return nil, err
	}
	defer files.Close()
	return files.Page(offset, historyPage)
}
