package protocol

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestAnyLayoutIsSpelledOutAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ranks := rapid.SliceOfN(rapid.Int32Range(0, 3), 1, 40).Draw(t, "node of each rank")
		if got := (Layout{Nodes: "n[1-4]", Deals: dealsOf(ranks)}).NodeOfRank(); !slices.Equal(got, ranks) {
			t.Fatal(got)
		}
	})
}
