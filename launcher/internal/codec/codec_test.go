package codec

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"glaunch/engine/idset"
)

type inner struct {
	Small int8
	Data  []byte
	Flag  *bool
}

type sample struct {
	Number int64
	Mark   uint64
	Text   string
	Pair   [2]uint16
	Inner  []inner
	Next   *inner
	Names  []string
}

func TestValuesSurviveTheCodec(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := rapid.Make[sample]().Draw(t, "value")
		data := Encode(nil, &sent)
		var got sample
		if err := Decode(data, &got); err != nil || !cmp.Equal(sent, got) {
			t.Fatal(err, cmp.Diff(sent, got))
		}
		if cut := rapid.IntRange(0, len(data)-1).Draw(t, "cut"); Decode(data[:cut], new(sample)) == nil {
			t.Fatalf("%d of %d bytes decoded", cut, len(data))
		}
	})
}

type opaque struct {
	CPUs    idset.Set
	When    time.Time
	Seconds float64
}

func TestTypesWithHiddenFieldsCodeThemselves(t *testing.T) {
	sent, got := opaque{idset.Of(1, 2000), time.Unix(1e9, 7), 0.25}, opaque{}
	if err := Decode(Encode(nil, &sent), &got); err != nil || !cmp.Equal(sent, got) {
		t.Fatal(err, got)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Encode(nil, &sample{Text: "x", Inner: []inner{{Data: []byte("y")}}}))
	f.Add([]byte{0, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second sample
		if Decode(data, &first) == nil && (Decode(Encode(nil, &first), &second) != nil || !cmp.Equal(first, second)) {
			t.Fatal(cmp.Diff(first, second))
		}
	})
}

func TestFingerprintFollowsTheLayout(t *testing.T) {
	type renamed struct{ A, C int }
	type retyped struct{ A, B uint }
	type same struct{ A, B int }
	base := Fingerprint(struct{ A, B int }{})
	if base != Fingerprint(same{}) || base == Fingerprint(renamed{}) || base == Fingerprint(retyped{}) {
		t.Error("only a change of fields should change the fingerprint")
	}
}
