package taskenv

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/process"
)

// twoNodes has nodes of 2 sockets, 2 cores each and 2 threads a core, with siblings numbered last.
func twoNodes(gpus ...topology.GPU) engine.Allocation {
	machine := &topology.Machine{GPUs: gpus}
	for core := range 4 {
		machine.Cores = append(machine.Cores, topology.Core{CPUs: idset.Of(core, core+4), Socket: core / 2, NUMA: core / 2, Cache: core / 2})
	}
	node := engine.Node{Machine: machine, CPUs: idset.Range(0, 7), GPUs: idset.Range(0, len(gpus)-1), ImpliedGPUs: len(gpus), MemoryMB: 1000}
	allocation := engine.Allocation{Name: "job 7", Nodes: []engine.Node{node, node}}
	allocation.Nodes[0].Name, allocation.Nodes[1].Name = "n1", "n2"
	return allocation
}

// renumbered are a node's GPUs 2 and 3, as a device cgroup shows them.
func renumbered(vendor topology.Vendor) []topology.GPU {
	return []topology.GPU{{Token: "0", SlurmID: 2, Vendor: vendor}, {Token: "1", SlurmID: 3, Vendor: vendor}}
}

func parse(t testing.TB, caller []string, line string) *options.Invocation {
	t.Helper()
	invocation, err := options.Parse(strings.Fields(line+" /bin/app"), func(name string) (string, bool) { return process.Getenv(caller, name) })
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return invocation
}

func place(t testing.TB, allocation engine.Allocation, caller []string, line string) Placed {
	t.Helper()
	step := Placed{JobID: "7", StepID: 3, Allocation: allocation, Invocation: parse(t, caller, line), Caller: caller, Host: "n1"}
	var requests []engine.Request
	for _, component := range step.Invocation.Components {
		requests = append(requests, component.Request)
	}
	var err error
	if step.Plan, err = engine.Place(allocation, requests, engine.Usage{}); err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return step
}

func onNode(step Placed, index int) *Node {
	plan := &step.Plan.Nodes[index]
	node := &Node{Index: index, Plan: plan, Hardware: &step.Allocation.Nodes[plan.Index]}
	for component := range step.Invocation.Components {
		node.Components = append(node.Components, step.Component(component))
	}
	return node
}

// lastTask returns the environment of the last task on the last node.
func lastTask(t *testing.T, step Placed) (environ []string) {
	t.Helper()
	node := len(step.Plan.Nodes) - 1
	local := len(step.Plan.Nodes[node].Tasks) - 1
	common, all := step.Common(step.Plan.Nodes[node].Tasks[local].Component), map[string]string{}
	for at, entry := range slices.Concat(common, onNode(step, node).Variables(), onNode(step, node).OfTask(local)) {
		name := nameOf(entry)
		if at < len(common) && (all[name] != "" || name == entry) {
			t.Errorf("Common has %s twice, or bare", name)
		}
		if all[name] = entry; name == entry {
			delete(all, name)
		}
	}
	return slices.Collect(maps.Values(all))
}

// expect checks NAME=value words, and that bare names are unset.
func expect(t *testing.T, what string, environ []string, want string) {
	t.Helper()
	for _, entry := range strings.Fields(want) {
		name, value, wanted := strings.Cut(entry, "=")
		if got, set := process.Getenv(environ, name); got != value || set != wanted {
			t.Errorf("%s: %s is %.80q (set: %t), want %s", what, name, got, set, entry)
		}
	}
}

type example struct{ caller, line, want string }

func check(t *testing.T, allocation engine.Allocation, examples []example) {
	t.Helper()
	for _, e := range examples {
		caller := strings.Fields(e.caller)
		expect(t, e.caller+" "+e.line, lastTask(t, place(t, allocation, caller, e.line)), e.want)
		if !slices.Equal(caller, strings.Fields(e.caller)) {
			t.Errorf("%s changed the caller's environment", e.line)
		}
	}
}

func TestCountsAndNames(t *testing.T) {
	check(t, twoNodes(), []example{
		{"", "-N2 -n5", "SLURM_PROCID=4 SLURM_LOCALID=1 SLURM_NODEID=1 SLURMD_NODENAME=n2 SLURM_GTIDS=3,4 SLURM_NTASKS=5 SLURM_NPROCS=5 " +
			"SLURM_TASKS_PER_NODE=3,2 SLURM_STEP_NODELIST=n[1-2] SLURM_STEP_ID=3 SLURM_STEPID=3 SLURM_CPUS_ON_NODE=8 SLURM_DISTRIBUTION=block " +
			"SLURM_LAUNCH_NODE_IPADDR=n1 SLURM_CPUS_PER_TASK CUDA_VISIBLE_DEVICES OMP_NUM_THREADS MASTER_PORT"},
		{"", "-n1 -c1 -w n2", "SLURM_JOB_ID=7 SLURM_JOBID=7 GLAUNCH_JOB_ID=7 SLURM_NODELIST=n[1-2] SLURM_JOB_NUM_NODES=2 SLURM_JOB_CPUS_PER_NODE=8(x2) " +
			"SLURM_JOB_NAME=app SLURM_NODEID=0 SLURM_NNODES=1 SLURM_STEP_NODELIST=n2 SLURM_CPUS_ON_NODE=2 SLURM_TRES_PER_TASK=cpu=1 GLAUNCH_CPUS=0,4"},
		{"SLURM_JOB_ID=9 SLURM_JOB_NAME=job", "-n1", "SLURM_JOB_ID=9 SLURM_JOBID=9 GLAUNCH_JOB_ID SLURM_JOB_NAME=job"},
		{"SRUN_CPUS_PER_TASK=2 SLURM_CPUS_PER_TASK=3", "-n1 -l -J x -d after:1", "SLURM_CPUS_PER_TASK=2 SLURM_LABELIO=1 SLURM_JOB_NAME=x SLURM_JOB_DEPENDENCY=after:1"},
		{"SLURM_NTASKS_PER_NODE=1", "-N1 -n4", "SLURM_NTASKS_PER_NODE"},
		{"", "--ntasks-per-node=2 -m plane=2", "SLURM_NTASKS_PER_NODE=2 SLURM_STEP_TASKS_PER_NODE=2(x2) SLURM_DISTRIBUTION=plane SLURM_DIST_PLANESIZE=2"},
		{"SLURM_NTASKS=6 SLURM_NNODES=2", "-E -n1", "SLURM_NTASKS=6 SLURM_NNODES=2 SLURM_STEP_NUM_TASKS=1"},
		{"", "-n1 -c4 : -n2 -c2", "SLURM_PROCID=2 SLURM_NTASKS=3 SLURM_NNODES=2 SLURM_CPUS_PER_TASK=2"},
	})
}

func TestExport(t *testing.T) {
	const caller = "A=1 B=2 SLURM_X=3 GLAUNCH_STATE_DIR=s"
	check(t, twoNodes(), []example{
		{caller, "--export=NONE", "A B SLURM_X=3 GLAUNCH_STATE_DIR=s SLURM_LOCALID=0"},
		{caller, "--export=A,B=5,C=6,D,SLURM_X=4", "A=1 B=5 C=6 D SLURM_X=4"},
		{caller, "--export=ALL,B=5,C=6,C=7", "A=1 B=2 C=7"},
		{caller + " SLURM_EXPORT_ENV=NONE", "", "A"},
	})
}

func TestBindingReports(t *testing.T) {
	check(t, twoNodes(), []example{
		{"", "-N1 -n2 -c2 --cpu-bind=v,cores", "SLURM_CPU_BIND=verbose,mask_cpu:0x11,0x44 SLURM_CPU_BIND_TYPE=mask_cpu: SLURM_CPU_BIND_LIST=0x11,0x44 SLURM_MEM_BIND"},
		{"", "-N1 -n3", "SLURM_CPU_BIND=quiet,mask_cpu:0xFF SLURM_CPU_BIND_VERBOSE=quiet"},
		{"", "-N1 -n2 --cpu-bind=mapcpu:3,1", "SLURM_CPU_BIND=quiet,map_cpu:3,1 GLAUNCH_CPUS=1"},
		{"", "--cpu-bind=no --mem-bind=p,local", "SLURM_CPU_BIND=quiet,none SLURM_CPU_BIND_LIST= SLURM_MEM_BIND=quiet,prefer,local SLURM_MEM_BIND_TYPE=local"},
	})
}

func TestVerboseLines(t *testing.T) {
	step := place(t, twoNodes(renumbered(topology.NVIDIA)...), nil, "-N1 -n2 --cpu-bind=v --mem-bind=v,local --gpu-bind=verbose,map:1,0")
	want := `cpu-bind=MASK - n1, task  1  1 [PID]: mask 0xcc set
mem-bind=LOC - n1, task  1  1 [PID]: mask 0x2 set
gpu-bind: usable_gres=0x1; bit_alloc=0xC; local_inx=2; global_list=2; local_list=0`
	if got := strings.ReplaceAll(strings.Join(onNode(step, 0).VerboseLines(1), "\n"), PIDPlaceholder, "PID"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if lines := onNode(place(t, twoNodes(), nil, "--cpu-bind=cores"), 0).VerboseLines(0); lines != nil {
		t.Errorf("a quiet step prints %q", lines)
	}
}

func TestGPUVisibility(t *testing.T) {
	const job = "CUDA_VISIBLE_DEVICES=0,1 ROCR_VISIBLE_DEVICES=0,1 HIP_VISIBLE_DEVICES=0,1 SLURM_GPUS_ON_NODE=2"
	check(t, twoNodes(renumbered(topology.NVIDIA)...), []example{
		{"", "-n1", "CUDA_VISIBLE_DEVICES=0,1 SLURM_STEP_GPUS=2,3 SLURM_GPUS_ON_NODE=2 CUDA_DEVICE_ORDER ROCR_VISIBLE_DEVICES"},
		{job, "-N1 -n2 --gpus-per-task=1", "CUDA_VISIBLE_DEVICES=1 CUDA_DEVICE_ORDER=PCI_BUS_ID SLURM_TRES_BIND=gres/gpu:per_task:1 SLURM_TRES_PER_TASK=gres/gpu=1"},
		{"CUDA_DEVICE_ORDER=FASTEST_FIRST", "-n1 -G1", "CUDA_DEVICE_ORDER=FASTEST_FIRST SLURM_GPUS=1"},
		{job, "--gres=none --export=NONE", "CUDA_VISIBLE_DEVICES= SLURM_GPUS_ON_NODE SLURM_STEP_GPUS"},
	})
	check(t, twoNodes(topology.GPU{Token: "GPU-a"}, topology.GPU{Token: "MIG-b"}), []example{
		{"", "-N1 -n2 --gpus-per-task=1", "CUDA_VISIBLE_DEVICES=MIG-b CUDA_DEVICE_ORDER"},
	})
	check(t, twoNodes(renumbered(topology.AMD)...), []example{
		{job, "-N1 -n2 --gpus-per-task=1", "ROCR_VISIBLE_DEVICES=1 CUDA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES CUDA_DEVICE_ORDER"},
	})
	check(t, twoNodes(renumbered(topology.Intel)...), []example{{"", "-N1 -n2 --gpus-per-task=1", "ZE_AFFINITY_MASK=1 CUDA_VISIBLE_DEVICES"}})
	check(t, twoNodes(), []example{{job, "-n1", "CUDA_VISIBLE_DEVICES= ZE_AFFINITY_MASK"}})
}

func TestOpenMP(t *testing.T) {
	check(t, twoNodes(), []example{
		{"", "-N1 -n2 --cpu-bind=auto", "OMP_NUM_THREADS=2 OMP_PLACES=cores OMP_PROC_BIND=close"},
		{"", "-N1 -n2 -c4 --cpu-bind=auto", "OMP_NUM_THREADS=4 OMP_PLACES=threads"},
		{"OMP_NUM_THREADS=9", "-N1 -n2 --cpu-bind=auto", "OMP_NUM_THREADS=9 OMP_PLACES=cores"},
		{"OMP_NUM_THREADS=9", "-N1 -n2 --cpu-bind=auto --export=OMP_PLACES=sockets", "OMP_NUM_THREADS=2 OMP_PLACES=sockets"},
	})
	outer := lastTask(t, place(t, twoNodes(), nil, "-N1 -n1 --cpu-bind=auto"))
	expect(t, "nested", lastTask(t, place(t, twoNodes(), outer, "-N1 -n4 --cpu-bind=auto")), "OMP_NUM_THREADS=1")
}

func TestNestedStepsInheritOnlyWhatTheUserExported(t *testing.T) {
	allocation := twoNodes(renumbered(topology.NVIDIA)...)
	const exported = "SLURM_CPU_BIND=sockets SLURM_MEM_BIND=local SLURM_TRES_BIND=gres/gpu:closest SLURM_DISTRIBUTION=cyclic"
	bindings := func(caller []string) [4]int {
		r := parse(t, caller, "--gpus-per-task=2").Components[0].Request
		return [4]int{int(r.CPUBind.Mode), int(r.MemoryBind.Mode), int(r.GPUBind.Mode), int(r.Distribution.Nodes)}
	}
	inside := func(caller []string, line string) []string { return lastTask(t, place(t, allocation, caller, line)) }
	users := bindings(strings.Fields(exported))
	for _, outer := range []string{"-n1", "-N1 -n2 --gpus-per-task=1", "-n1 --cpu-bind=v,map_cpu:1 --mem-bind=p,map_mem:0 --gpu-bind=map:1", "-n1 --cpu-bind=none --mem-bind=v"} {
		if got := bindings(inside(nil, outer)); got != [4]int{} {
			t.Errorf("%s leaks %v", outer, got)
		}
		if got := bindings(inside(inside(strings.Fields(exported), outer), outer)); got != users {
			t.Errorf("two levels of %s turn the script's %v into %v", outer, users, got)
		}
		if got := bindings(append(inside(nil, outer), strings.Fields(exported)[:3]...)); [3]int(got[:3]) != [3]int(users[:3]) {
			t.Errorf("%s turns its task's %v into %v", outer, users, got)
		}
	}
}

func wideStep(t testing.TB, tasks int) Placed {
	machine := &topology.Machine{}
	for core := range 2000 {
		machine.Cores = append(machine.Cores, topology.Core{CPUs: idset.Of(core)})
	}
	allocation := engine.Allocation{Nodes: []engine.Node{{Name: "n1", Machine: machine, CPUs: idset.Range(0, 1999)}}}
	return place(t, allocation, nil, "-O -n"+strconv.Itoa(tasks))
}

func TestNoVariableOutgrowsTheKernelsLimit(t *testing.T) {
	for _, tasks := range []int{2000, 30000} {
		environ := lastTask(t, wideStep(t, tasks))
		for _, entry := range environ {
			if len(entry) >= 128<<10 {
				t.Errorf("with %d tasks %s has %d bytes", tasks, nameOf(entry), len(entry))
			}
		}
		if mode := parse(t, environ, "-n1").Components[0].Request.CPUBind.Mode; mode != engine.BindUnnamed {
			t.Errorf("with %d tasks a binding leaks", tasks)
		}
	}
}

func BenchmarkOneTask(b *testing.B) {
	step := place(b, twoNodes(), strings.Fields("HOME=/ PATH=/bin"), "-n1 -c1")
	b.ReportAllocs()
	for b.Loop() {
		_, _, _ = step.Common(0), onNode(step, 0).Variables(), onNode(step, 0).OfTask(0)
	}
}

func BenchmarkWideNode(b *testing.B) {
	step := wideStep(b, 2000)
	for b.Loop() {
		node := onNode(step, 0)
		node.Variables()
		for local := range 2000 {
			node.OfTask(local)
		}
	}
}
