package codec

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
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

func largeMachine() *topology.Machine {
	machine := &topology.Machine{}
	for core := range 128 {
		machine.Cores = append(machine.Cores, topology.Core{CPUs: idset.Of(core, core+128), Socket: core / 64, NUMA: core / 16, Cache: core / 8})
	}
	return machine
}

func TestAlikeMachinesAreWrittenOnce(t *testing.T) {
	var sent, got engine.Allocation
	for index := range 100 {
		machine := largeMachine()
		machine.MemoryOnly = idset.Of(index % 2)
		sent.Nodes = append(sent.Nodes, engine.Node{Machine: machine}, engine.Node{Machine: machine}, engine.Node{Features: []string{}})
	}
	data := Encode(nil, &sent)
	if err := Decode(data, &got); err != nil || !cmp.Equal(sent, got) {
		t.Fatal(err, cmp.Diff(sent, got))
	}
	if one := len(Encode(nil, largeMachine())); len(data) > 2*one+20*len(sent.Nodes) || got.Nodes[0].Machine != got.Nodes[6].Machine {
		t.Errorf("two kinds of machine, of %d bytes each, took %d bytes or are not shared", one, len(data))
	}
}

func BenchmarkNodeOf256CPUs(b *testing.B) {
	node := engine.Node{Name: "n1", Machine: largeMachine(), CPUs: idset.Range(0, 255)}
	data := Encode(nil, &node)
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			data = Encode(data[:0], &node)
		}
	})
	b.Run("decode", func(b *testing.B) {
		for b.Loop() {
			if err := Decode(data, new(engine.Node)); err != nil {
				b.Fatal(err)
			}
		}
	})
}
