package farm

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
)

// bothWays runs a test on ordinary steps and on leases, on a clock of its own.
func bothWays(t *testing.T, test func(t *testing.T, prepare func(*bed) *bed)) {
	t.Run("steps", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, func(b *bed) *bed { return b }) })
	})
	t.Run("leases", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, (*bed).leasing) })
	})
}

func sickOn(nodes ...string) program {
	return func(r fakeStep) step.Result {
		if slices.Contains(nodes, r.node) {
			time.Sleep(time.Millisecond)
			return exit(9)
		}
		time.Sleep(20 * time.Millisecond)
		return exit(0)
	}
}

func TestSickNodesAreLeftOutAndCostNoRetries(t *testing.T) {
	bothWays(t, func(t *testing.T, prepare func(*bed) *bed) {
		for _, sick := range [][]string{{"n3"}, {"n1", "n2"}} {
			got := prepare(newBed(t, cluster(4, 2), "-n1 -c1 --retries=1 --each LIST app", numbers(600), sickOn(sick...))).run()
			got.expect(t, 0, "*", "600 items: 600 succeeded\n")
			for _, name := range sick {
				if strings.Count(got.stderr, "node "+name+" is left out") != 1 || len(got.ran) > 700 {
					t.Errorf("%d attempts, saying %s", len(got.ran), got.stderr)
				}
			}
		}
	})
}

func TestANodeThatFallsSickLaterIsLeftOut(t *testing.T) {
	bothWays(t, func(t *testing.T, prepare func(*bed) *bed) {
		got := prepare(newBed(t, cluster(3, 2), "-n1 -c1 --retries=1 --each LIST app", numbers(900), func(r fakeStep) step.Result {
			if r.Item.Number < 300 {
				return sickOn()(r)
			}
			return sickOn("n2")(r)
		})).run()
		got.expect(t, 0, "*", "node n2 is left out")
	})
}

func TestBadItemsMakeNoNodeSickAndMoveWithEachRetry(t *testing.T) {
	bothWays(t, func(t *testing.T, prepare func(*bed) *bed) {
		var mutex sync.Mutex
		visited := map[int][]string{}
		got := prepare(newBed(t, cluster(3, 2), "-n1 -c1 --retries=2 --each LIST app", numbers(400), func(r fakeStep) step.Result {
			if time.Sleep(10 * time.Millisecond); r.Item.Number/20%5 != 4 {
				return exit(0)
			}
			mutex.Lock()
			defer mutex.Unlock()
			visited[r.Item.Number] = append(visited[r.Item.Number], r.node)
			return exit(1)
		})).run()
		if got.expect(t, 1, "*", "320 succeeded, 80 failed"); strings.Contains(got.stderr, "left out") {
			t.Error(got.stderr)
		}
		for number, nodes := range visited {
			if slices.Sort(nodes); strings.Join(nodes, " ") != "n1 n2 n3" {
				t.Errorf("item %d ran on %q", number, nodes)
			}
		}
	})
}

func TestARetryStaysWhereNoOtherNodeWillDo(t *testing.T) {
	newBed(t, cluster(2, 1), "-n1 -w n2 --retries=2 --each LIST app", "a\n", sickOn("n2")).run().expect(t, 9, "a a a", "1 failed")
	newBed(t, cluster(2, 1), "-N2 --retries=1 --each LIST app", "a\n", sickOn("n1")).run().expect(t, 9, "a a", "1 failed")
}

func TestWithoutRetriesTheSickNodeIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := newBed(t, cluster(2, 1), "-n1 --each LIST app", numbers(6), sickOn("n2")).run()
		got.expect(t, 9, "item1 item2 item3 item4 item5 item6", "every item that failed ran on n2")
	})
}

func TestALostNodeCostsNoRetriesButNotForEver(t *testing.T) {
	tries := 0
	got := each(t, 1, "", "a\nb\n", func(r fakeStep) step.Result {
		if tries++; tries <= 2 || r.Item.Line == "b" {
			return ending(1, protocol.NodeLost)
		}
		return exit(0)
	}).run()
	if got.expect(t, 1, "a a a b b b b", "1 succeeded, 1 failed"); strings.Count(got.stderr, "n1 is lost") != 1 {
		t.Error(got.stderr)
	}
}
