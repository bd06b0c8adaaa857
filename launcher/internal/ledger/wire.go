package ledger

// This file lets an application travel to the host that has the ledger.

import "glaunch/launcher/internal/ledger/internal/codec"

// MarshalBinary stands in for gob's own form, in which a pointer to zero (--immediate, -r0) arrives as nil.
func (a *BookingRequest) MarshalBinary() ([]byte, error) {
	return codec.Append([]byte{}, a, describeApplication), nil
}

// UnmarshalBinary reads what MarshalBinary wrote.
func (a *BookingRequest) UnmarshalBinary(data []byte) error {
	*a = BookingRequest{}
	return codec.Decode(string(data), a, describeApplication)
}

func describeApplication(c *codec.Coder, a *BookingRequest) {
	codec.Allocation(c, &a.Allocation)
	codec.Requests(c, &a.Requests)
	codec.String(c, &a.Name)
	codec.Slice(c, &a.Command, codec.String)
	codec.Ints(c, &a.Key, &a.ParentKey)
	codec.Pointer(c, &a.Patience, codec.Int)
	codec.String(c, &a.HistoryFile)
}
