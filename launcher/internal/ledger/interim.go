package ledger

import "context"

// Rebook implements the ledger's interface.
func (f *File) Rebook(ctx context.Context, stepID int, step BookingRequest, waiting func(reason string)) (Booking, error) {
	if err := f.Release(stepID, Outcome{Status: 1}); err != nil {
		return Booking{}, err
	}
	return f.Book(ctx, step, waiting)
}

// SetDown is told of the nodes that are down. Steps that land there are booked again.
func (f *File) SetDown([]string) error { return nil }
