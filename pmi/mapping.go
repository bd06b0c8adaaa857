package pmi

import (
	"fmt"
	"strings"
)

// maxMapping leaves room for the rest of the reply in MPICH's line buffer of 1024 bytes.
const maxMapping = 960

// block puts ranksEach consecutive ranks on each of nodes consecutive nodes.
type block struct{ firstNode, nodes, ranksEach int }

// processMapping describes a layout as blocks that the client repeats until every rank is placed.
// Four ranks on two nodes are (vector,(0,2,2)) in block order and (vector,(0,2,1)) in cyclic order.
// A layout too irregular to fit gets no mapping; MPICH then compares host names.
func processMapping(nodeOfRank []int32) (mapping string, fits bool) {
	nodes := numberByFirstUse(nodeOfRank)
	blocks := blocksOf(nodes)
	if repeated := blocksOf(nodes[:period(nodes)]); len(repeated) < len(blocks) {
		blocks = repeated
	}
	var text strings.Builder
	text.WriteString("(vector")
	for _, b := range blocks {
		fmt.Fprintf(&text, ",(%d,%d,%d)", b.firstNode, b.nodes, b.ranksEach)
	}
	text.WriteString(")")
	return text.String(), text.Len() <= maxMapping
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
