package allocation

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/sys/process"
)

// supervisor is the one that a process may have.
var supervisor = sync.OnceValue(process.NewSupervisor)

// tree is a made-up machine's sys, proc and dev.
type tree struct {
	t    testing.TB
	root string
}

// board is a machine's hardware, written as in a cluster file. Leaving a list out leaves out its files.
type board struct {
	cores, sockets, numa, caches []string
	offline                      string
}

func newTree(t testing.TB, b board) tree {
	m := tree{t, t.TempDir() + "/"}
	all := setOf(strings.Join(b.cores, ","))
	m.write("proc/sys/kernel/random/boot_id", "first-boot")
	m.write(cpuFolder+"online", all.Without(setOf(b.offline)).String())
	for cpu := range all.Without(setOf(b.offline)).All() {
		m.writeCPU(b, cpu)
	}
	for node, cpus := range b.numa {
		m.write(numaFolder+"online", idset.Range(0, node).String())
		m.write(fmt.Sprintf("%snode%d/cpulist", numaFolder, node), cpus)
	}
	return m
}

func (m tree) writeCPU(b board, cpu int) {
	folder := fmt.Sprintf("%scpu%d/", cpuFolder, cpu)
	_, threads := holder(b.cores, cpu)
	m.write(folder+"topology/thread_siblings_list", threads)
	if socket, _ := holder(b.sockets, cpu); socket >= 0 {
		m.write(folder+"topology/physical_package_id", fmt.Sprint(900-36*socket))
	}
	if cache, sharers := holder(b.caches, cpu); cache >= 0 {
		m.write(folder+"cache/index0/level", "1")
		m.write(folder+"cache/index0/shared_cpu_list", threads)
		m.write(folder+"cache/index1/level", "3")
		m.write(folder+"cache/index1/shared_cpu_list", sharers)
	}
}

func holder(lists []string, cpu int) (int, string) {
	for i, list := range lists {
		if setOf(list).Has(cpu) {
			return i, list
		}
	}
	return -1, ""
}

func (m tree) write(path, text string) {
	m.t.Helper()
	path = filepath.Join(m.root, path)
	must(m.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(m.t, os.WriteFile(path, []byte(text+"\n"), 0o600))
}

// caller has every online CPU, no helper, and the variables given as NAME=value.
func (m tree) caller(variables ...string) caller {
	noHelper := func() (string, error) { return "", errors.New("not installed") }
	return caller{root: m.root, cpus: onlineCPUs(m.root), getenv: environment(variables...), findHelper: noHelper, supervisor: supervisor()}
}

func environment(variables ...string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		for _, variable := range variables {
			if value, ok := strings.CutPrefix(variable, name+"="); ok {
				return value, true
			}
		}
		return "", false
	}
}

func look(t testing.TB, c caller, cacheDir string) engine.Node {
	t.Helper()
	node, err := c.node("n1", cacheDir)
	must(t, err)
	return node
}

func must(t interface {
	Helper()
	Fatal(...any)
}, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func setOf(list string) idset.Set {
	set, err := idset.Parse(list)
	if err != nil {
		panic(err)
	}
	return set
}

// coresOf lists cores with CPU i, i+stride, … for each i.
func coresOf(count, threads, stride int) []string {
	cores := make([]string, count)
	for i := range cores {
		var cpus idset.Set
		for thread := range threads {
			cpus = cpus.Union(idset.Of(i + thread*stride))
		}
		cores[i] = cpus.String()
	}
	return cores
}

// coreText writes each core as CPUs/socket/NUMA node/cache.
func coreText(cores []topology.Core) string {
	var words []string
	for _, core := range cores {
		words = append(words, fmt.Sprintf("%s/%d/%d/%d", core.CPUs, core.Socket, core.NUMA, core.Cache))
	}
	return strings.Join(words, " ")
}

// gpuText writes each of the job's GPUs as id:token:Slurm's id:near CPUs, with UUIDs cut short.
func gpuText(node engine.Node) string {
	var words []string
	for id := range node.GPUs.All() {
		gpu := node.Machine.GPUs[id]
		words = append(words, fmt.Sprintf("%d:%.12s:%d:%s", id, gpu.Token, gpu.SlurmID, gpu.Near))
	}
	return strings.Join(words, " ")
}

func expect(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}
