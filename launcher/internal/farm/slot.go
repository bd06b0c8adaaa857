// A slot is the ledger of the one step that runs in it.

package farm

import (
	"context"
	"sync"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/sys/process"
)

// Slot is a leased place for one item, and stands in for its booking.
type Slot struct {
	StepID int
	Plan   engine.Plan
	Key    process.StepKey

	mutex   sync.Mutex
	deliver func(ledger.Signal)
	early   []ledger.Signal // came before the step listened
}

// signal passes on what glaunchctl has sent to this item alone.
func (s *Slot) signal(sent ledger.Signal) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.deliver == nil {
		s.early = append(s.early, sent)
	} else {
		s.deliver(sent)
	}
}

// Listen implements ledger.Ledger.
func (s *Slot) Listen(_ int, deliver func(ledger.Signal)) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, sent := range s.early {
		deliver(sent)
	}
	s.deliver, s.early = deliver, nil
	return nil
}

// Book implements ledger.Ledger.
func (s *Slot) Book(context.Context, ledger.BookingRequest, func(string)) (ledger.Booking, error) {
	return ledger.Booking{StepID: s.StepID, Plan: s.Plan}, nil
}

// Rebook implements ledger.Ledger. The farm moves the item itself.
func (s *Slot) Rebook(context.Context, int, ledger.BookingRequest, func(string)) (ledger.Booking, error) {
	return ledger.Booking{}, errCalledOff
}

// Identify implements ledger.Ledger.
func (s *Slot) Identify(int, ledger.SlurmStep) error { return nil }

// Release implements ledger.Ledger.
func (s *Slot) Release(int, ledger.Outcome) error { return nil }

// Usage implements ledger.Ledger.
func (s *Slot) Usage() (engine.Usage, error) { return engine.Usage{}, nil }
