package remote

import (
	"context"

	"glaunch/launcher/internal/ledger"
)

// Rebook implements the ledger's interface.
func (f *Client) Rebook(ctx context.Context, stepID int, step ledger.BookingRequest, waiting func(reason string)) (ledger.Booking, error) {
	if err := f.Release(stepID, ledger.Outcome{Status: 1}); err != nil {
		return ledger.Booking{}, err
	}
	return f.Book(ctx, step, waiting)
}
