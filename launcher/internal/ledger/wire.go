package ledger

// This file lets an application travel to the host that has the ledger.

import "glaunch/launcher/internal/ledger/internal/codec"

// MarshalBinary stands in for gob's own form, in which a pointer to zero (--immediate, -r0) arrives as nil.
func (a *Application) MarshalBinary() ([]byte, error) {
	return codec.Append([]byte{}, a, describeApplication), nil
}

// UnmarshalBinary reads what MarshalBinary wrote.
func (a *Application) UnmarshalBinary(data []byte) error {
	*a = Application{}
	return codec.Decode(string(data), a, describeApplication)
}

func describeApplication(c *codec.Coder, a *Application) {
	codec.Allocation(c, &a.Allocation)
	codec.Requests(c, &a.Requests)
	codec.String(c, &a.Name)
	codec.Slice(c, &a.Command, codec.String)
	codec.Ints(c, &a.Mark, &a.ParentMark)
	codec.Pointer(c, &a.Patience, codec.Int)
	codec.String(c, &a.HistoryFile)
}
