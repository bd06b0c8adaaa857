package slurm

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

// shown reads what scontrol shows of a job on n1: its own fields, its line for the node, and the node's record.
func shown(job, onNode, node string) NodeAllocation {
	record := jobRecord{fields: fields{}.add(job), nodes: parseNodes(fields{}.add("Nodes=n1 " + onNode))}
	record.describeNodes()
	nodes := record.nodes
	addNodeDetails(nodes, "NodeName=n1 "+node)
	return nodes[0]
}

func shape(cpus, sockets, cores, threads int) string {
	return fmt.Sprintf("CPUTot=%d Sockets=%d CoresPerSocket=%d ThreadsPerCore=%d ", cpus, sockets, cores, threads)
}

// hardware has core i's threads at i and i + the number of cores, and GPUs that are known only by their numbers.
func hardware(sockets, cores, threads, gpus int) engine.Node {
	machine := &topology.Machine{Cores: NodeAllocation{Sockets: sockets, Cores: cores, Threads: threads}.plainCores()}
	for id := range gpus {
		machine.GPUs = append(machine.GPUs, topology.GPU{Token: fmt.Sprint(id), SlurmID: id})
	}
	return engine.Node{Machine: machine, CPUs: idset.Range(0, sockets*cores*threads-1), GPUs: idset.Range(0, gpus-1)}
}

func socketsOf(machine *topology.Machine) string {
	sockets := make([]idset.Set, machine.Cores[len(machine.Cores)-1].Socket+1)
	for _, core := range machine.Cores {
		sockets[core.Socket] = sockets[core.Socket].Union(core.CPUs)
	}
	return fmt.Sprint(sockets)
}

func gpusOf(node engine.Node) (words []string) {
	for id := range node.GPUs.All() {
		gpu := node.Machine.GPUs[id]
		words = append(words, fmt.Sprintf("%d:%s:%s", gpu.SlurmID, gpu.Type, gpu.Near))
	}
	return words
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("\n got %v\nwant %s", got, want)
	}
}

// The records, and the CPUs that srun bound tasks to, are those of real daemons on 2 sockets of 4 cores with 2 threads.
func TestSlurmsShapeOverTheHardware(t *testing.T) {
	const real = "[0-3,8-11 4-7,12-15]"
	for name, c := range map[string]struct{ node, ids, affinity, want string }{
		"plain":                    {shape(16, 2, 4, 2), "0-1,8-9", "", "0,4,8,12 4 " + real},
		"cores as CPUs":            {shape(8, 2, 4, 2), "0-3,8-9", "", "0-1,4,8-9,12 3 " + real},
		"caches as sockets":        {shape(16, 4, 2, 2), "0-1,4-5", "", "0,2,8,10 4 [0-1,8-9 2-3,10-11 4-5,12-13 6-7,14-15]"},
		"reserved cores":           {shape(16, 2, 4, 2) + "CPUSpecList=6-7,14-15", "0-5,8-13", "", "0-2,4-6,8-10,12-14 12 " + real},
		"no second threads, 26.05": {shape(8, 2, 4, 1), "0-1,4", "0-1,4", "0-1,4 3 [0-3 4-7]"},
		"no second threads, 22.05": {shape(8, 2, 4, 1), "0-1,4", "0,2,8", "0,2,8 3 [0-1,8-9 2-3,10-11]"},
		"only CPUs=":               {shape(16, 16, 1, 1), "0-2", "", "0-1,8 3 [0 8 1 9 2 10 3 11 4 12 5 13 6 14 7 15]"},
		"a narrower affinity":      {shape(16, 2, 4, 2), "0-3", "0,8", "0,8 2 " + real},
		"more than the hardware":   {shape(64, 4, 8, 2), "0-3", "", "0-15 16 " + real},
		"no record":                {"", "", "2-3", "2-3 2 " + real},
	} {
		found := hardware(2, 4, 2, 0)
		if c.affinity != "" {
			found.CPUs, _ = idset.Parse(c.affinity)
		}
		node := shown("", "CPU_IDs="+c.ids, c.node).Apply(found)
		expect(t, fmt.Sprint(name, ": ", node.CPUs, " ", node.Machine.CountCPUs(node.CPUs), " ", socketsOf(node.Machine)), name+": "+c.want)
		expect(t, socketsOf(found.Machine), real)
	}
}

func TestAJobKeepsToItsAffinityAndItsMachineWhateverSlurmSays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		upTo := func(most int) int { return rapid.IntRange(1, most).Draw(t, "count") }
		some := func(limit int) idset.Set {
			return idset.Of(rapid.SliceOfN(rapid.IntRange(0, limit-1), 1, 30).Draw(t, "ids")...)
		}
		found := hardware(upTo(3), upTo(4), upTo(2), 0)
		found.CPUs = found.CPUs.Without(some(24)).Union(idset.Of(found.CPUs.Last()))
		allocated := NodeAllocation{
			Sockets: upTo(4), Cores: upTo(4), Threads: upTo(2), NodeCPUs: upTo(16), CPUs: upTo(16),
			CPUIDs: some(32), Reserved: some(32), CutShort: upTo(2) == 1, SpareThreads: upTo(4) - 1,
		}
		node := allocated.Apply(found)
		if node.CPUs.Empty() || !found.CPUs.Contains(node.CPUs) || !idset.Of(threadsOf(node.Machine.Cores)...).Contains(node.CPUs) {
			t.Fatalf("%s became %s", found.CPUs, node.CPUs)
		}
	})
}

func TestACutListOfCPUs(t *testing.T) {
	var runs []string
	var held idset.Set
	for socket := range 64 {
		runs, held = append(runs, fmt.Sprintf("%d-%d", 4*socket, 4*socket+1)), held.Union(idset.Of(2*socket, 2*socket+128))
	}
	allocated := shown("NumCPUs=128", "CPU_IDs="+strings.Join(runs, ",")[:cutLength], shape(256, 64, 2, 2))
	found := hardware(64, 2, 2, 0)
	expect(t, allocated.Shortfall(allocated.Apply(found)), "scontrol cuts the list of the job's CPUs on n1 short, and glaunch is not confined to them there")
	pictured := allocated.Guess(found).CPUs
	expect(t, []any{pictured.Len(), pictured.Lowest(22)}, fmt.Sprint([]any{128, held.Lowest(22)}))
	whole := allocated
	whole.CPUs = 256
	expect(t, whole.Shortfall(whole.Apply(found)), "")
	found.CPUs = held
	expect(t, allocated.Apply(found).CPUs, held.String())
	expect(t, allocated.Shortfall(allocated.Apply(found)), "")
}

func TestThreadsThatAJobLeavesOut(t *testing.T) {
	expect(t, shown("ThreadSpec=2", "CPU_IDs=0-15", shape(16, 2, 4, 2)).Apply(hardware(2, 4, 2, 0)).CPUs, "0-10,12-14")
	for cpus, limit := range map[int]string{0: "0", 3: "0", 5: "5", 6: "0"} {
		allocated := shown("", "CPU_IDs=0-5", shape(16, 2, 4, 2))
		allocated.CPUs = cpus
		expect(t, allocated.Apply(hardware(2, 4, 2, 0)).CPULimit, limit)
	}
}

func TestGRESOfEveryRelease(t *testing.T) {
	for list, want := range map[string]string{
		"gpu:a100:2(IDX:0,3),nic:1(IDX:0)":  "[{gpu a100 2 0,3 } {nic  1 0 }]",
		"gres:gpu:1g.5gb,gres/bw:lustre:4G": "[{gpu 1g.5gb 1  } {bw lustre 4G  }]",
		"shard:2(IDX:2)":                    "[{shard  2 2 }]",
		"shard:3(0/4,2/4,0/4,1/4)":          "[{shard  3 1,3 }]",
		"gpu:2080:4(S:0,2),bw(CNT:7)":       "[{gpu 2080 4  0,2} {bw  7  }]",
		"(null)":                            "[]",
	} {
		expect(t, parseGRES(list), want)
	}
}

func TestGPUsGetTypesAndPlaces(t *testing.T) {
	allocated := shown("TresPerNode=gres/gpu:tesla:1", "CPU_IDs=0-7 GRES=gpu:volta:2(IDX:0-1),gpu:tesla:2(IDX:2-3)",
		shape(8, 2, 2, 2)+"Gres=gpu:volta:2(S:0-1),gpu:tesla:2(S:1)")
	found := hardware(2, 2, 2, 4)
	found.Machine.GPUs[3].Near = idset.Of(3)
	node := allocated.Apply(found)
	expect(t, []any{gpusOf(node), node.ImpliedGPUs, node.ImpliedGPUType}, "[[0:volta: 1:volta: 2:tesla:2-3,6-7 3:tesla:3] 1 tesla]")

	const conf = `Name=gpu Type=tesla File=/dev/nvidia[0-1] Cores=2 # not Cores=0
		NodeName=n[2-9] Name=gpu Type=volta File=/dev/nvidia[2-3] Cores=0
		Name=shard Count=8
		nodename=n1 name=gpu type="volta" \
			file=/dev/nvidia3 cores=2-3
		Include more.conf`
	const placed, unplaced = "[0:volta:2-3,6-7 1:volta:0-1,4-5 2:tesla:2,6 3:tesla:3]", "[0:volta: 1:volta: 2:tesla:2-3,6-7 3:tesla:3]"
	for content, want := range map[string]string{
		conf: placed,
		"\ufeff" + strings.ReplaceAll(conf, "\n", " \r\n"):      placed,
		conf + "\nName=gpu File=/dev/nvidia4":                   unplaced, // not the controller's count
		strings.ReplaceAll(conf, "more.conf", "missing.conf"):   unplaced,
		"Include gres.conf\nInclude gres.conf\nAutoDetect=nvml": unplaced,
	} {
		folder := t.TempDir()
		for name, text := range map[string]string{"gres.conf": content, "more.conf": "Name=gpu Type=volta MultipleFiles=/dev/a,/dev/b Cores=0-1"} {
			if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		expect(t, gpusOf(ReadGRESConf(envOf("SLURM_CONF="+folder+"/slurm.conf")).Complete(allocated).Apply(found)), want)
	}
}

func TestAGuessHasTheJobsGPUs(t *testing.T) {
	login, node := hardware(1, 2, 1, 0), shape(4, 2, 2, 2)+"Gres=gpu:a:2(S:0),gpu:b:2(S:1),shard:16"
	guess := shown("TresPerNode=gres/gpu:2", "CPU_IDs=4-7 GRES=gpu:a:1(IDX:1),gpu:b:1(IDX:3)", node).Guess(login)
	expect(t, []any{guess.CPUs, guess.Machine.CoresAreCPUs, gpusOf(guess), guess.ImpliedGPUs}, "[2-3,6-7 true [1:a:0-1,4-5 3:b:2-3,6-7] 2]")
	guess = shown("TresPerNode=gres/shard:2", "CPU_IDs=0-1 GRES=shard:2(0/4,0/4,2/4,0/4)", node).Guess(login)
	expect(t, []any{guess.GPUs, guess.ImpliedGPUs}, "[2 1]")
}

func TestTheAgentsAskForAllOfTheJob(t *testing.T) {
	const placed = "Gres=gpu:4(S:0-1),nic:2"
	for _, c := range []struct {
		asked, held, node string
		cpus              int
		want              string
	}{
		{"", "", shape(16, 2, 4, 2) + placed, 8, "[--whole]"},
		{"gres/shard:2", "shard:2(IDX:0)", shape(16, 2, 4, 2) + "Gres=gpu:4,shard:8", 8, "[--whole]"},
		{"gres/gpu:1,gres/nic:1", "gpu:4(IDX:0-3),nic:2(IDX:0-1)", shape(16, 2, 4, 2) + placed, 8, "[--cpus-per-task=8 --gres=nic:1 --gpus-per-socket=1]"},
		{"gres/gpu:1", "gpu:1(IDX:0)", shape(8, 2, 4, 2) + placed, 4, "[--cpus-per-task=4 --gpus-per-socket=1]"},
		{"gres/gpu:1", "gpu:1(IDX:0)", shape(16, 2, 4, 2) + placed, 4, "[--whole --gpus-per-socket=1]"}, // 4 would cover only half the cores
	} {
		allocated := shown("TresPerNode="+c.asked, "CPU_IDs=0-7 GRES="+c.held, c.node)
		allocated.CPUs = c.cpus
		expect(t, allocated.requestForAll(), c.want)
	}
}

func TestAnAgentThatLacksAPartOfTheJobSaysSo(t *testing.T) {
	allocated := shown("", "CPU_IDs=0-3 GRES=gpu:2(IDX:0-1)", shape(4, 2, 2, 1)+"Gres=gpu:2(S:0-1)")
	whole, fewerGPUs, fewerCPUs := hardware(2, 2, 1, 2), hardware(2, 2, 1, 1), hardware(2, 2, 1, 2)
	fewerCPUs.CPUs = idset.Of(0, 1)
	expect(t, allocated.Shortfall(allocated.Apply(whole)), "")
	expect(t, allocated.Shortfall(allocated.Apply(fewerGPUs)), "Slurm gave glaunch's own step on n1 only 1 of the job's 2 GPUs")
	expect(t, allocated.Shortfall(allocated.Apply(fewerCPUs)), "Slurm gave glaunch's own step on n1 only 2 of the job's 4 CPUs")
}
