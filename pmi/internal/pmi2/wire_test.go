package pmi2

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"glaunch/pmi"
)

func TestAnyValueSurvivesTheWire(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringOf(rapid.RuneFrom([]rune(";= a\n"))).Draw(t, "value")
		body, err := readBody(bytes.NewReader(encode("cmd", "x", "value", value, "rc", "0")))
		if err != nil {
			t.Fatal(err)
		}
		if fields, err := parse(body); err != nil || requestOf(fields)["value"] != value || requestOf(fields)["rc"] != "0" {
			t.Fatalf("%q gave %q, %v", body, fields, err)
		}
	})
}

func FuzzServe(f *testing.F) {
	f.Add("14    cmd=kvs-fence;29    cmd=kvs-put;key=a;value=b;;c;")
	f.Add("9     cmd=ring;10    cmd=abort;")
	f.Fuzz(func(t *testing.T, input string) {
		job := pmi.NewJob("", pmi.Layout{Nodes: []string{"n"}, NodeOfRank: []int32{0}})
		local := pmi.NewLocal(job, pmi.Node{Ranks: 1}, func(*pmi.Message) {}, func(int, string) {})
		err := Serve(strings.NewReader(input), io.Discard, local, 0)
		if err != nil && strings.ContainsAny(err.Error(), "\x1b\n\r") {
			t.Errorf("control characters in %q", err)
		}
	})
}
