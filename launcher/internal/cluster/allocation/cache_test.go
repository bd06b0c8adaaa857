package allocation

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"glaunch/engine/idset"
)

func TestCacheLastsUntilTheHardwareMayHaveChanged(t *testing.T) {
	const cached, reread = "0/0/0/0 1/0/0/0 2/0/0/0", "0-1/0/0/0 2/0/0/0"
	for name, test := range map[string]struct {
		event func(machine tree, file string)
		want  string
	}{
		"nothing":  {func(tree, string) {}, cached},
		"reboot":   {func(m tree, _ string) { m.write("proc/sys/kernel/random/boot_id", "second-boot") }, reread},
		"hot-plug": {func(m tree, _ string) { m.write(cpuFolder+"online", "0-1") }, "0-1/0/0/0"},
		"damage":   {func(m tree, file string) { must(m.t, os.Truncate(file, 9)) }, reread},
	} {
		t.Run(name, func(t *testing.T) {
			machine, dir := newTree(t, board{cores: coresOf(3, 1, 0)}), t.TempDir()
			look(t, machine.caller(), dir)
			machine.write(cpuFolder+"cpu0/topology/thread_siblings_list", "0-1")
			test.event(machine, string(cacheIn(dir, machine.root)))
			expect(t, coreText(look(t, machine.caller(), dir).Machine.Cores), test.want)
		})
	}
}

func TestAffinityIsNotCached(t *testing.T) {
	machine, dir := newTree(t, board{cores: coresOf(3, 1, 0)}), t.TempDir()
	narrow := machine.caller()
	narrow.cpus = idset.Of(1)
	first, second := look(t, narrow, dir), look(t, machine.caller(), dir)
	expect(t, first.CPUs.String()+" "+second.CPUs.String(), "1 0-2")
	expect(t, cmp.Diff(first.Machine, second.Machine), "")
}

func TestUnwritableCacheNamesTheWayOut(t *testing.T) {
	_, err := newTree(t, board{cores: coresOf(1, 1, 0)}).caller().node("n1", t.TempDir()+"/missing")
	expectError(t, err, "set GLAUNCH_STATE_DIR")
}

func expectError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}
