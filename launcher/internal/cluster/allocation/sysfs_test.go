package allocation

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"glaunch/engine/idset"
)

func TestCoresAreReadUnderAnyNumbering(t *testing.T) {
	words := strings.Fields
	for name, test := range map[string]struct {
		board board
		want  string
	}{
		"siblings last": {
			board{cores: coresOf(4, 2, 4), sockets: words("0-1,4-5 2-3,6-7"), numa: words("0-1,4-5 2-3,6-7")},
			"0,4/0/0/0 1,5/0/0/0 2,6/1/1/1 3,7/1/1/1"},
		"siblings adjacent": {
			board{cores: words("0-1 2-3 4-5 6-7"), sockets: words("0-3 4-7"), numa: words("0-3 4-7")},
			"0-1/0/0/0 2-3/0/0/0 4-5/1/1/1 6-7/1/1/1"},
		"alternating sockets": {
			board{cores: coresOf(4, 1, 0), sockets: words("0,2 1,3"), numa: words("0,2 1,3")},
			"0/0/0/0 2/0/0/0 1/1/1/1 3/1/1/1"},
		"offline CPUs": {
			board{cores: coresOf(4, 2, 4), sockets: words("0-7"), offline: "1,5-6"},
			"0,4/0/0/0 2/0/0/0 3,7/0/0/0"},
		"interleaved NUMA nodes in a socket": {
			board{cores: coresOf(4, 1, 0), sockets: words("0-3"), numa: words("0,2 1,3"), caches: words("0-3")},
			"0/0/0/0 2/0/0/0 1/0/1/0 3/0/1/0"},
		"highest ids on node 0, and a node of memory alone": {
			board{cores: coresOf(4, 1, 0), sockets: words("2-3 0-1"), numa: []string{"2-3", "", "0-1"}},
			"0/0/2/0 1/0/2/0 2/1/0/1 3/1/0/1"},
		"unequal threads": {
			board{cores: words("0-1 2-3 4 5"), sockets: words("0-5")},
			"0-1/0/0/0 2-3/0/0/0 4/0/0/0 5/0/0/0"},
		"several caches a socket": {
			board{cores: coresOf(6, 1, 0), sockets: words("0-3 4-5"), caches: words("0,2 1,3 4-5")},
			"0/0/0/0 2/0/0/0 1/0/0/1 3/0/0/1 4/1/0/2 5/1/0/2"},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, coreText(look(t, newTree(t, test.board).caller(), "").Machine.Cores), test.want)
		})
	}
}

func TestANodeOfMemoryAloneSurvivesTheCacheAndTheWire(t *testing.T) {
	machine := newTree(t, board{cores: coresOf(4, 1, 0), numa: []string{"2-3", "", "0-1"}})
	cache := t.TempDir()
	look(t, machine.caller(), cache)
	look(t, machine.caller(), cache)
	node := look(t, machine.caller(), cache)
	expect(t, node.Machine.MemoryOnly.String(), "1")
}

func TestMoreThan1024CPUs(t *testing.T) {
	machine := newTree(t, board{cores: coresOf(130, 8, 130)})
	cache := t.TempDir()
	look(t, machine.caller(), cache)
	node := look(t, machine.caller(), cache)
	expect(t, node.CPUs.String(), "0-1039")
	expect(t, coreText(node.Machine.Cores[129:]), "129,259,389,519,649,779,909,1039/0/0/0")
}

func TestWithoutSysfsEachAllowedCPUIsACore(t *testing.T) {
	c := tree{t, t.TempDir() + "/"}.caller()
	c.cpus = idset.Of(1, 2)
	expect(t, coreText(look(t, c, t.TempDir()).Machine.Cores), "1/0/0/0 2/0/0/0")
}

func TestThisNodeHasTheCallersCPUs(t *testing.T) {
	cache := t.TempDir()
	cold, err := ThisNode("here", environment("CUDA_VISIBLE_DEVICES="), cache, supervisor())
	must(t, err)
	warm, err := ThisNode("here", environment("CUDA_VISIBLE_DEVICES="), cache, supervisor())
	must(t, err)
	expect(t, cmp.Diff(cold, warm), "")
	status, err := os.ReadFile("/proc/self/status")
	must(t, err)
	if !strings.Contains(string(status), "Cpus_allowed_list:\t"+warm.CPUs.String()+"\n") || warm.CPUs.Len() != runtime.NumCPU() {
		t.Errorf("CPUs %s, but the kernel says\n%s", warm.CPUs, status)
	}
	if warm.MemoryMB < 100 || warm.Name != "here" {
		t.Errorf("node %s has %d MB", warm.Name, warm.MemoryMB)
	}
}

func BenchmarkThisNodeFromTheCache(b *testing.B) {
	cache := b.TempDir()
	for b.Loop() {
		_, err := ThisNode("here", environment(), cache, supervisor())
		must(b, err)
	}
}
