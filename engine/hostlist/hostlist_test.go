package hostlist_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"glaunch/engine/hostlist"
)

func TestExpand(t *testing.T) {
	for text, want := range map[string]string{
		"":                   "",
		"n1":                 "n1",
		"n[1-3,7],gpu01":     "n1 n2 n3 n7 gpu01",
		"n[08-11]":           "n08 n09 n10 n11",
		"n[9-10]":            "n9 n10",
		"r[1-2]n[01-02]-ib":  "r1n01-ib r1n02-ib r2n01-ib r2n02-ib",
		" n2 n1,,n2\r\n":     "n2 n1 n2",
		"nid[999999999999]x": "nid999999999999x",
	} {
		if names, err := hostlist.Expand(text); err != nil || strings.Join(names, " ") != want {
			t.Errorf("%q gives %q, %v; want %s", text, names, err, want)
		}
	}
}

func TestExpandRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"n[1-9999999999]":                       "limit of 1048576 hosts",
		"a[1-2000]b[1-2000]":                    "limit of 1048576 hosts",
		"a[1-1000000],b[1-1000000]":             "limit of 1048576 hosts",
		"n[0-9223372036854775807]":              "limit of 1048576 hosts",
		strings.Repeat("n", 300) + "[1-999999]": "longer than",
		"n[1-3":                                 "never closed",
		"n1]":                                   "before it",
		"n[3-1]":                                "rising range",
		"n[]":                                   "rising range",
		"n[[1]]":                                "rising range",
	} {
		if _, err := hostlist.Expand(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v, want %q", text, err, want)
		}
	}
}

func TestCompress(t *testing.T) {
	for names, want := range map[string]string{
		"":                  "",
		"n5":                "n5",
		"n1 n2":             "n[1-2]",
		"n1 n2 n3 n7 gpu01": "n[1-3,7],gpu01",
		"n09 n10 n011":      "n[09-10,011]",
		"n9 n10":            "n[9-10]",
		"n2 n1 n2":          "n[2,1-2]",
		"login login n n1":  "login,login,n,n1",
	} {
		if got := hostlist.Compress(strings.Fields(names)); got != want {
			t.Errorf("%s gives %s, want %s", names, got, want)
		}
	}
}

func TestExpandUndoesCompress(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOf(rapid.StringMatching(`(n|r1n|0)[019]{0,3}`)).Draw(t, "names")
		if again, err := hostlist.Expand(hostlist.Compress(names)); err != nil || !slices.Equal(again, names) {
			t.Fatalf("%s gives %q, %v", hostlist.Compress(names), again, err)
		}
	})
}

func FuzzExpand(f *testing.F) {
	for _, text := range []string{"n[1-3,07],x", "a[1-2]b[3]", "n[1-9999999999]", "[1]", "n[1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		names, err := hostlist.Expand(text)
		if err != nil || len(names) > 1000 {
			return
		}
		if again, err := hostlist.Expand(hostlist.Compress(names)); err != nil || !slices.Equal(again, names) {
			t.Fatalf("%q became %q, then %q, %v", text, names, again, err)
		}
	})
}
