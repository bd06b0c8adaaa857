package pmi

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func mappingOf(layout []int32) (string, bool) {
	return NewLocal(NewJob("", Layout{NodeOfRank: layout}), Node{}, nil, nil).Get(MappingKey)
}

func TestMappingOfCommonLayouts(t *testing.T) {
	cyclic := make([]int32, 100_000)
	for rank := range cyclic {
		cyclic[rank] = int32(rank % 7)
	}
	for want, layout := range map[string][]int32{
		"(vector,(0,1,4))":         {0, 0, 0, 0},
		"(vector,(0,2,2))":         {0, 0, 1, 1},
		"(vector,(0,2,1),(0,2,1))": {1, 0, 1, 0},
		"(vector,(0,1,3),(1,1,1))": {0, 0, 0, 1},
		"(vector,(0,7,1))":         cyclic,
	} {
		if got, fits := mappingOf(layout); got != want || !fits {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestIrregularLayoutHasNoMapping(t *testing.T) {
	var layout []int32
	for run := range 200 {
		layout = append(layout, slices.Repeat([]int32{int32(run % 2)}, run+1)...)
	}
	if mapping, found := NewLocal(NewJob("", Layout{NodeOfRank: layout}), Node{}, nil, nil).Get(MappingKey); found {
		t.Errorf("got a mapping of %d bytes", len(mapping))
	}
}

// expand reads a mapping as a client does.
func expand(mapping string, size int) (nodes []int) {
	for len(nodes) < size {
		for _, text := range strings.Split(mapping, ",(")[1:] {
			var b block
			_, _ = fmt.Sscanf(text, "%d,%d,%d", &b.firstNode, &b.nodes, &b.ranksEach)
			for node := range b.nodes {
				nodes = append(nodes, slices.Repeat([]int{b.firstNode + node}, b.ranksEach)...)
			}
		}
	}
	return nodes[:size]
}

func TestMappingKeepsWhichRanksShareANode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		layout := rapid.SliceOfN(rapid.Int32Range(0, 3), 1, 40).Draw(t, "layout")
		both := mappingsOf(layout)
		mapping := rapid.SampledFrom([]string{both.full, both.repeated}).Draw(t, "mapping")
		nodes := expand(mapping, len(layout))
		for a := range layout {
			for b := range a {
				if (layout[a] == layout[b]) != (nodes[a] == nodes[b]) {
					t.Fatalf("%s is wrong about ranks %d and %d", mapping, a, b)
				}
			}
		}
	})
}
