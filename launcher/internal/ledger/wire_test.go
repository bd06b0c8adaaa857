package ledger

import (
	"bytes"
	"encoding/gob"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAnApplicationKeepsItsZerosThroughGob(t *testing.T) {
	want := application(cluster(2, 2, 1), 1, patience(0), marked(1, 2))
	want.Requests[0].Relative, want.HistoryFile = new(0), "/kept"
	var wire bytes.Buffer
	var got BookingRequest
	must(t, gob.NewEncoder(&wire).Encode(&want))
	must(t, gob.NewDecoder(&wire).Decode(&got))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
