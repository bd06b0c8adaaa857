package idset_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"glaunch/engine/idset"
)

func drawIDs(t *rapid.T, label string) []int {
	return slices.Compact(slices.Sorted(slices.Values(rapid.SliceOf(rapid.IntRange(0, 200)).Draw(t, label))))
}

func filter(ids []int, keep func(int) bool) []int {
	return slices.DeleteFunc(slices.Clone(ids), func(id int) bool { return !keep(id) })
}

func TestSetsActLikeSortedLists(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		left, right := drawIDs(t, "left"), drawIDs(t, "right")
		a, b := idset.Of(left...), idset.Of(right...)
		both := filter(left, func(id int) bool { return slices.Contains(right, id) })
		lowest := rapid.IntRange(0, len(left)).Draw(t, "lowest")
		var builder idset.Builder
		builder.AddAll(a)
		for _, id := range right {
			builder.Add(id)
		}
		either := slices.Compact(slices.Sorted(slices.Values(slices.Concat(left, right))))
		for name, check := range map[string]struct {
			got  idset.Set
			want []int
		}{
			"union":     {a.Union(b), either},
			"builder":   {builder.Take(), either},
			"intersect": {a.Intersect(b), both},
			"without":   {a.Without(b), filter(left, func(id int) bool { return !b.Has(id) })},
			"lowest":    {a.Lowest(lowest), left[:lowest]},
			"unchanged": {a, left},
		} {
			if !slices.Equal(check.got.IDs(), check.want) || !check.got.Equal(idset.Of(check.want...)) || check.got.Len() != len(check.want) {
				t.Fatalf("%s is %v, want %v", name, check.got, check.want)
			}
		}
		if a.Common(b) != len(both) || a.Meets(b) != (len(both) > 0) || a.Contains(b) != (len(both) == len(right)) {
			t.Fatalf("%v and %v are compared wrongly", a, b)
		}
	})
}

func TestText(t *testing.T) {
	set, err := idset.Parse(" 8, 0-3,63-64,1100\n")
	if err != nil || set.String() != "0-3,8,63-64,1100" || set.First() != 0 || set.Last() != 1100 {
		t.Errorf("got %v, %v", set, err)
	}
	if hex := idset.Of(0, 1, 68).Hex(0); hex != "0x100000000000000003" {
		t.Errorf("the mask is %s", hex)
	}
	if hex := idset.Range(2, 3).Hex(4); hex != "0x000C" {
		t.Errorf("the padded mask is %s", hex)
	}
	for _, text := range []string{"3-1", "1,,2", "-1", "0-9999999999", "a", "1-2-3"} {
		if set, err := idset.Parse(text); err == nil {
			t.Errorf("%q was read as %v", text, set)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"", "0-3,8", "65535", "1-", " 4 - 5 "} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		set, err := idset.Parse(text)
		if err != nil {
			return
		}
		if again, err := idset.Parse(set.String()); err != nil || !again.Equal(set) {
			t.Fatalf("%q became %v, then %v, %v", text, set, again, err)
		}
	})
}

func FuzzParseHex(f *testing.F) {
	for _, text := range []string{"0x3", "F0", "0", "0x10000000000000000", "0x", "+1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		set, err := idset.ParseHex(text)
		if err != nil {
			return
		}
		if again, err := idset.ParseHex(set.Hex(0)); err != nil || !again.Equal(set) {
			t.Fatalf("%q became %v, then %v, %v", text, set, again, err)
		}
	})
}
