package codec

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

// fill reaches every field by reflection, so a field that is added to the engine and not to the codec fails the test.
func fill(t *rapid.T, value reflect.Value) {
	if set, ok := value.Addr().Interface().(*idset.Set); ok {
		*set = idset.Of(rapid.SliceOfN(rapid.IntRange(0, 300), 0, 4).Draw(t, "ids")...)
		return
	}
	switch value.Kind() {
	case reflect.Struct:
		for index := range value.NumField() {
			fill(t, value.Field(index))
		}
	case reflect.Slice:
		for index := range rapid.IntRange(0, 3).Draw(t, "length") {
			value.Set(reflect.Append(value, reflect.Zero(value.Type().Elem())))
			fill(t, value.Index(index))
		}
	case reflect.Pointer:
		if value.Type() == reflect.TypeFor[*topology.Machine]() || rapid.Bool().Draw(t, "present") {
			value.Set(reflect.New(value.Type().Elem()))
			fill(t, value.Elem())
		}
	case reflect.String:
		value.SetString(rapid.String().Draw(t, "text"))
	case reflect.Bool:
		value.SetBool(rapid.Bool().Draw(t, "truth"))
	default:
		value.SetInt(rapid.Int64().Draw(t, "number"))
	}
}

func roundTrip[T any](describe func(*Coder, *T)) func(*rapid.T) {
	return func(t *rapid.T) {
		var want, got T
		fill(t, reflect.ValueOf(&want).Elem())
		text := Encode(&want, describe)
		if err := Decode(text, &got, describe); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
		if Decode(text[:rapid.IntRange(0, len(text)-1).Draw(t, "cut")], new(T), describe) == nil {
			t.Fatal("read a part as if it were the whole")
		}
	}
}

func TestAllocationsSurvive(t *testing.T) { rapid.Check(t, roundTrip(Allocation)) }
func TestRequestsSurvive(t *testing.T)    { rapid.Check(t, roundTrip(Requests)) }
func TestPlansSurvive(t *testing.T)       { rapid.Check(t, roundTrip(Plan)) }

func TestNoFeaturesDifferFromUnknownFeatures(t *testing.T) {
	machine := &topology.Machine{}
	want := engine.Allocation{Nodes: []engine.Node{{Machine: machine, Features: []string{}}, {Machine: machine}}}
	var got engine.Allocation
	if err := Decode(Encode(&want, Allocation), &got, Allocation); err != nil || !cmp.Equal(want, got) {
		t.Fatal(err, cmp.Diff(want, got))
	}
}

func TestAlikeMachinesAreWrittenOnce(t *testing.T) {
	var job engine.Allocation
	for range 100 {
		job.Nodes = append(job.Nodes, engine.Node{Machine: &topology.Machine{Cores: make([]topology.Core, 128)}})
	}
	if size := len(Encode(&job, Allocation)); size > 2000 {
		t.Fatalf("100 alike nodes take %d bytes", size)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Encode(&[]engine.Request{{Hosts: []string{"n1"}}}, Requests))
	f.Add(Encode(&engine.Allocation{Nodes: []engine.Node{{Machine: &topology.Machine{}}}}, Allocation))
	f.Fuzz(func(t *testing.T, text string) {
		checkStable(t, text, Allocation)
		checkStable(t, text, Requests)
		checkStable(t, text, Plan)
	})
}

func checkStable[T any](t *testing.T, text string, describe func(*Coder, *T)) {
	var first, second T
	if Decode(text, &first, describe) != nil {
		return
	}
	if err := Decode(Encode(&first, describe), &second, describe); err != nil || !cmp.Equal(first, second) {
		t.Fatal(err, cmp.Diff(first, second))
	}
}
