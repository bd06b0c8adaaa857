package options

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

type (
	request = engine.Request
	gpus    = engine.GPURequest
)

var lessSpellings = cmpopts.IgnoreFields(request{}, "Spellings")

func own(value int) engine.Count { return engine.Count{Value: value} }

func from(variable string, value int) engine.Count {
	return engine.Count{Value: value, Variable: variable}
}

func singles(ids ...int) (sets []idset.Set) {
	for _, id := range ids {
		sets = append(sets, idset.Of(id))
	}
	return sets
}

func checkRequests(t *testing.T, cases map[string]request) {
	t.Helper()
	for line, want := range cases {
		if diff := cmp.Diff(want, mustParse(t, line+" app").Components[0].Request, lessSpellings); diff != "" {
			t.Errorf("%s (-want +got):\n%s", line, diff)
		}
	}
}

func TestRefusalsQuoteOptionsAsTyped(t *testing.T) {
	machine := &topology.Machine{Cores: []topology.Core{{CPUs: idset.Of(0)}}}
	job := engine.Allocation{Nodes: []engine.Node{{Name: "n1", Machine: machine, CPUs: idset.Of(0), MemoryMB: 100}}}
	for _, line := range []string{
		"--gres=gpu:3", "--gpus=a100:2", "-G 2", "--gpus-per-node=3", "--tres-per-task=cpu=2,gres/gpu=1",
		"--ntasks=2", "-n 2 --cpus-per-task=3", "--nodes=2-3", "-B 2:2:1", "--mem=1G", "--mem-per-cpu=1G",
	} {
		_, err := engine.Place(job, []request{mustParse(t, line+" app").Components[0].Request}, engine.Usage{})
		if err == nil || !strings.HasPrefix(err.Error(), line+" needs") {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestRanksFollowTheOrderOfGroups(t *testing.T) {
	for line, want := range map[string]string{"--het-group=1 a : --het-group=0 b": "b", "--het-group=1 a : b": "a"} {
		if first := mustParse(t, line).Components[0].Command[0]; first != want {
			t.Errorf("%s: rank 0 runs %s", line, first)
		}
	}
}

func TestCounts(t *testing.T) {
	checkRequests(t, map[string]request{
		"":                                 {},
		"-n4 -lN2 -c 3":                    {Tasks: own(4), MinNodes: own(2), CPUsPerTask: own(3)},
		"--ntasks 2 --cpus-per-t=2 --exa":  {Tasks: own(2), CPUsPerTask: own(2), Exact: true},
		"-n1 -n2 --tasks-per-node=3":       {Tasks: own(2), TasksPerNode: own(3)},
		"-N2-4":                            {MinNodes: own(2), MaxNodes: 4},
		"-N1k":                             {MinNodes: own(1024)},
		"-N2-8:2":                          {MinNodes: own(2)},
		"SLURM_NPROCS=2 SLURM_NTASKS=3":    {Tasks: from("SLURM_NTASKS", 3)},
		"SLURM_NTASKS=junk -n5":            {Tasks: own(5)},
		"SLURM_NNODES=2":                   {},
		"SLURM_NTASKS_PER_CORE=0":          {},
		"SLURM_TRES_PER_TASK=cpu:2":        {CPUsPerTask: from("SLURM_TRES_PER_TASK", 2)},
		"SLURM_CPUS_PER_GPU=3 -c2":         {CPUsPerTask: own(2)},
		"SLURM_TRES_PER_TASK=cpu=1 -c2":    {CPUsPerTask: own(2)},
		"-B 2:*":                           {SocketsPerNode: own(2), CPUBind: engine.CPUBind{Mode: engine.BindCores}},
		"-B 2:4:1 --cpu-bind=none":         {SocketsPerNode: own(2), CoresPerSocket: own(4), ThreadsPerCore: own(1), CPUBind: engine.CPUBind{Mode: engine.BindNone}},
		"SLURM_MEM_PER_NODE=9 --mem=1025k": {Memory: engine.MemoryRequest{PerNodeMB: 2}},
		"--mem-per-cpu=2gb":                {Memory: engine.MemoryRequest{PerCPUMB: 2048}},

		"SLURM_MEM_PER_NODE=300 SLURM_MEM_PER_CPU=100":    {JobMemory: engine.MemoryRequest{PerNodeMB: 300}},
		"SLURM_TRES_PER_TASK=cpu=1 SLURM_CPUS_PER_TASK=3": {CPUsPerTask: from("SLURM_CPUS_PER_TASK", 3)},
		"SRUN_CPUS_PER_TASK=2 SLURM_CPUS_PER_TASK=3":      {CPUsPerTask: from("SRUN_CPUS_PER_TASK", 2)},
		"SRUN_CPUS_PER_TASK= SLURM_CPUS_PER_TASK=3":       {CPUsPerTask: from("SLURM_CPUS_PER_TASK", 3)},
		"SRUN_CPUS_PER_TASK=3 --tres-per-task=cpu=2":      {CPUsPerTask: own(2)},
		"SLURM_TRES_PER_TASK=cpu=3 --cpus-per-gpu=2":      {GPUs: gpus{CPUsPerGPU: own(2)}},
	})
}

func TestSharing(t *testing.T) {
	checkRequests(t, map[string]request{
		"--exclusive":                             {Exact: true},
		"--exclusive=allocation":                  {},
		"--exclusive --whole":                     {Whole: true},
		"SLURM_EXACT= -O":                         {Exact: true, Overcommit: true},
		"SLURM_EXACT=no SLURM_OVERLAP=0":          {},
		"SLURM_EXACT=1 --whole":                   {Whole: true},
		"SLURM_OVERLAP=yes":                       {Sharing: engine.Overlapping},
		"SLURM_OVERLAP=1 --exclusive":             {Exact: true},
		"SLURM_EXCLUSIVE=1 --overlap":             {Exact: true, Sharing: engine.Overlapping},
		"--external-launcher --external-launcher": {Sharing: engine.ExternalLauncher},
	})
}

func TestPlacement(t *testing.T) {
	arbitrary := engine.Distribution{Nodes: engine.Arbitrary}
	file := writeFile(t, "n2\nn1\nn2\n")
	checkRequests(t, map[string]request{
		"-m block:cyclic:fcyclic,Pack":    {Distribution: engine.Distribution{Nodes: engine.Block, Sockets: engine.Cyclic, Packing: engine.Pack}},
		"-m *,nopack":                     {Distribution: engine.Distribution{Packing: engine.NoPack}},
		"SLURM_DIST_PLANESIZE=3 -m plane": {Distribution: engine.Distribution{Nodes: engine.Plane, PlaneSize: 3}},
		"-w n[1-2],n1 -x n9 -C fast":      {Hosts: []string{"n1", "n2"}, Excluded: []string{"n9"}, Feature: "fast"},
		"--exclude= -r0":                  {Relative: new(0)},
		"-F " + file:                      {Hosts: []string{"n2", "n1"}},
		"SLURM_DISTRIBUTION=arbitrary":    {},
		"-m hostfile -w n1*2,n2":          {Tasks: own(3), Hosts: []string{"n1", "n1", "n2"}, Distribution: arbitrary},

		"SLURM_ARBITRARY_NODELIST=n3,n3 -m arbitrary":                 {Tasks: own(2), Hosts: []string{"n3", "n3"}, Distribution: arbitrary},
		"SLURM_NTASKS=6 SLURM_JOB_NUM_NODES=2 SLURM_HOSTFILE=" + file: {Tasks: own(3), Hosts: []string{"n2", "n1", "n2"}, Distribution: arbitrary},
		"SLURM_HOSTFILE=" + file + " -N1 -n1":                         {Tasks: own(1), Hosts: []string{"n2"}, Distribution: arbitrary},
		"SLURM_HOSTFILE=" + file + " -w n5":                           {Hosts: []string{"n5"}},
	})
}

func TestBindings(t *testing.T) {
	cores := engine.CPUBind{Mode: engine.BindCores}
	checkRequests(t, map[string]request{
		"--cpu_bind=V,Core":               {CPUBind: cores},
		"--cpu-bind=mapcpu=3*2,0x10,v":    {CPUBind: engine.CPUBind{Mode: engine.BindCPUList, List: singles(3, 3, 16)}},
		"--cpu-bind=mask_ldom:1,c":        {CPUBind: engine.CPUBind{Mode: engine.BindNUMAList, List: []idset.Set{idset.Of(0), idset.Of(2, 3)}}},
		"--cpu-bind=cores,one_thread":     {CPUBind: engine.CPUBind{Mode: engine.BindCores, OneThread: true}},
		"--cpu-bind=rank":                 {},
		"--mem-bind=p,map_mem:1,0":        {MemoryBind: engine.MemoryBind{Mode: engine.MemoryList, List: singles(1, 0), Prefer: true}},
		"--hint=multithread --cpu-bind=v": {Hint: engine.HintMultithread},

		"--cpu-bind=mask_cpu:0x10000000000000000":           {CPUBind: engine.CPUBind{Mode: engine.BindCPUList, List: singles(64)}},
		"SLURM_CPU_BIND=map_cpu:1 --cpu-bind=cores":         {CPUBind: cores},
		"--hint=nomultithread --cpu-bind=cores":             {CPUBind: cores},
		"--hint=multithread --cpu-bind=auto":                {Hint: engine.HintMultithread, CPUBind: engine.CPUBind{Mode: engine.BindAuto}},
		"--hint=nomultithread --ntasks-per-core=2":          {TasksPerCore: own(2)},
		"SLURM_CPU_BIND=cores --hint=compute_bound":         {Hint: engine.HintComputeBound},
		"SLURM_CPU_BIND=cores --cpu-bind=v":                 {CPUBind: cores},
		"SLURM_THREADS_PER_CORE=1 --hint=multithread":       {Hint: engine.HintMultithread},
		"SLURM_THREADS_PER_CORE=1 SLURM_HINT=nomultithread": {ThreadsPerCore: from("SLURM_THREADS_PER_CORE", 1)},
	})
}

func TestGPUs(t *testing.T) {
	closest := engine.GPUBind{Mode: engine.GPUBindClosest}
	checkRequests(t, map[string]request{
		"--gres=gpu":                            {GPUs: gpus{PerNode: own(1)}},
		"--gres=gpu:1g.5gb":                     {GPUs: gpus{PerNode: own(1), Type: "1g.5gb"}},
		"--gres=gpu:a100:2,craynetwork:0":       {GPUs: gpus{PerNode: own(2), Type: "a100"}},
		"--gpus=gpu:1":                          {GPUs: gpus{Total: own(1)}},
		"SLURM_GPUS=4 --gres=none":              {GPUs: gpus{None: true}},
		"SLURM_GPUS=4 SLURM_STEP_GRES=none":     {GPUs: gpus{None: true}},
		"SLURM_STEP_GRES=none -G1":              {GPUs: gpus{Total: own(1)}},
		"--gpus-per-task=0":                     {GPUs: gpus{None: true}},
		"SLURM_GPUS_PER_NODE=volta:4":           {GPUs: gpus{PerNode: from("SLURM_GPUS_PER_NODE", 4)}},
		"SLURM_GPUS_PER_NODE=8 --gres=gpu:2":    {GPUs: gpus{PerNode: own(2)}},
		"SLURM_GPUS_PER_NODE=8 -G2":             {GPUs: gpus{Total: own(2)}},
		"--tres-per-task=cpu=2,gres/gpu:a100=1": {CPUsPerTask: own(2), GPUs: gpus{PerTask: own(1), Type: "a100"}},
		"--gres-flags=enforce-binding":          {GPUs: gpus{EnforceBinding: true}},
		"--gpu-bind=verbose,single:2":           {GPUBind: engine.GPUBind{Mode: engine.GPUBindSingle, Count: 2}},
		"--tres-bind=gres/gpu:map:1*2,0":        {GPUBind: engine.GPUBind{Mode: engine.GPUBindList, List: singles(1, 1, 0)}},
		"--gpu-bind=mask_gpu:0x2,10":            {GPUBind: engine.GPUBind{Mode: engine.GPUBindList, List: singles(1, 4)}},
		"--accel-bind=g,v":                      {GPUBind: closest},

		"SLURM_GPUS_PER_NODE=8 --gpus-per-task=1":           {GPUs: gpus{PerNode: from("SLURM_GPUS_PER_NODE", 8), PerTask: own(1)}},
		"SLURM_GPUS_PER_NODE=0 --gpus-per-task=1":           {GPUs: gpus{PerTask: own(1)}},
		"SLURM_NTASKS_PER_NODE=4 --ntasks-per-gpu=2":        {GPUs: gpus{TasksPerGPU: own(2)}},
		"SLURM_TRES_PER_TASK=gres/gpu=1 --ntasks-per-gpu=2": {GPUs: gpus{TasksPerGPU: own(2)}},
		"SLURM_TRES_BIND=gres/gpu:none --gpu-bind=closest":  {GPUBind: closest},
	})
}

// The variables here are what srun, or sbatch, leaves behind.
func TestSlurmsReportsAreNotRequests(t *testing.T) {
	const step = "SLURM_STEP_NUM_TASKS=1 SLURM_STEP_NUM_NODES=1 SLURM_CPU_BIND_VERBOSE=quiet SLURM_CPU_BIND_TYPE=mask_cpu: SLURM_CPU_BIND_LIST=0x3 "
	const perTask = "SLURM_TRES_PER_TASK=gres/gpu=1 "
	cyclic := engine.Distribution{Nodes: engine.Cyclic}
	checkRequests(t, map[string]request{
		step + "SLURM_CPU_BIND=quiet,mask_cpu:0x3 SLURM_DISTRIBUTION=cyclic": {},
		step + "SLURM_CPU_BIND=mask_cpu:0x1":                                 {CPUBind: engine.CPUBind{Mode: engine.BindCPUList, List: singles(0)}},
		step + "SLURM_STEP_NUM_TASKS=4 SLURM_DISTRIBUTION=cyclic":            {Distribution: cyclic},
		"SLURM_DISTRIBUTION=cyclic":                                          {Distribution: cyclic},
		perTask + "SLURM_TRES_BIND=gres/gpu:per_task:1 --gpus-per-task=2":    {GPUs: gpus{PerTask: own(2)}},
		perTask + "SLURM_TRES_BIND=gres/gpu:none --gpus-per-task=2":          {GPUs: gpus{PerTask: own(2)}, GPUBind: engine.GPUBind{Mode: engine.GPUBindNone}},
	})
}
