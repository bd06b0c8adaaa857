package pmi

import (
	"fmt"
	"strings"
)

// lineMapping leaves room for the rest of a PMI-1 reply in MPICH's line buffer of 1024 bytes.
const lineMapping = 960

// block puts ranksEach consecutive ranks on each of nodes consecutive nodes.
type block struct{ firstNode, nodes, ranksEach int }

// mappings are two ways to write a layout as blocks. MPICH repeats the blocks until every rank is placed, but
// Intel MPI and Open MPI over PMI-2 do not. Four cyclic ranks on two nodes are (vector,(0,2,1),(0,2,1)) in full,
// and (vector,(0,2,1)) to be repeated.
type mappings struct{ full, repeated string }

func mappingsOf(nodeOfRank []int32) mappings {
	nodes := numberByFirstUse(nodeOfRank)
	return mappings{spell(blocksOf(nodes)), spell(blocksOf(nodes[:period(nodes)]))}
}

// Mapping returns the value of MappingKey in at most so many bytes, in full if that fits.
// A layout too irregular to fit has no mapping; MPICH then compares host names.
func (l *Local) Mapping(room int) (mapping string, fits bool) {
	switch m := l.mappings(); {
	case len(m.full) <= room:
		return m.full, true
	case len(m.repeated) <= room:
		return m.repeated, true
	}
	return "", false
}

func spell(blocks []block) string {
	var text strings.Builder
	text.WriteString("(vector")
	for _, b := range blocks {
		fmt.Fprintf(&text, ",(%d,%d,%d)", b.firstNode, b.nodes, b.ranksEach)
	}
	text.WriteString(")")
	return text.String()
}

// numberByFirstUse leaves no gaps and puts rank 0 on node 0, as MPICH assumes.
func numberByFirstUse(nodeOfRank []int32) []int {
	numbers := map[int32]int{}
	nodes := make([]int, len(nodeOfRank))
	for rank, node := range nodeOfRank {
		if _, seen := numbers[node]; !seen {
			numbers[node] = len(numbers)
		}
		nodes[rank] = numbers[node]
	}
	return nodes
}

func blocksOf(nodes []int) []block {
	var blocks []block
	for start, end := 0, 0; start < len(nodes); start = end {
		for end < len(nodes) && nodes[end] == nodes[start] {
			end++
		}
		next := block{nodes[start], 1, end - start}
		if last := len(blocks) - 1; last >= 0 && blocks[last].continuesWith(next) {
			blocks[last].nodes++
		} else {
			blocks = append(blocks, next)
		}
	}
	return blocks
}

func (b block) continuesWith(next block) bool {
	return next.firstNode == b.firstNode+b.nodes && next.ranksEach == b.ranksEach
}

// period is the length of the shortest prefix whose repetition gives nodes, by Knuth, Morris and Pratt's table.
func period(nodes []int) int {
	border := make([]int, len(nodes)+1)
	for i := 1; i < len(nodes); i++ {
		k := border[i]
		for k > 0 && nodes[i] != nodes[k] {
			k = border[k]
		}
		if nodes[i] == nodes[k] {
			k++
		}
		border[i+1] = k
	}
	return len(nodes) - border[len(nodes)]
}
