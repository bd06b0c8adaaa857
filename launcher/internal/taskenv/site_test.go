package taskenv

import (
	"strings"
	"testing"

	"glaunch/engine"
	"glaunch/engine/topology"
)

func managed(vendor topology.Vendor, set, unset string) engine.Allocation {
	allocation := twoNodes(renumbered(vendor)...)
	for index := range allocation.Nodes {
		allocation.Nodes[index].GPUVariables = topology.GPUVariables{Known: true, Set: strings.Fields(set), Unset: strings.Fields(unset)}
	}
	return allocation
}

func TestGPUVariablesAreAsTheNodesSlurmHasThem(t *testing.T) {
	const cuda, rocr, ze, perTask = cudaDevices, rocmDevices, zeDevices, "-N1 -n2 --gpus-per-task=1"
	const caller = cuda + "=x " + rocr + "=x " + ze + "=x HIP_VISIBLE_DEVICES=x"
	check(t, managed(topology.NVIDIA, cuda+" "+rocr, ""), []example{
		{caller, perTask, cuda + "=1 " + rocr + "=1 " + ze + "=x HIP_VISIBLE_DEVICES=x SLURM_STEP_GPUS=3 SLURM_GPUS_ON_NODE=2"},
		{caller, "--gres=none", cuda + "= " + rocr + " " + ze + "=x"},
	})
	check(t, managed(topology.AMD, cuda+" "+rocr, ze), []example{{caller, perTask, cuda + "=0 " + rocr + "=1 " + ze}})
	unmanaged := managed(topology.NVIDIA, "", "")
	check(t, unmanaged, []example{{caller, perTask, cuda + "=x"}})
	unmanaged.Defaults.ConfinesDevices = true
	check(t, unmanaged, []example{{caller, perTask, cuda + "=1 " + rocr + "=x"}})

	step := place(t, managed(topology.NVIDIA, cuda, ""), strings.Fields(caller), "--gres=none")
	step.Invocation.Step.AsSrun = true
	expect(t, "as srun", lastTask(t, step), cuda)
	step.Allocation.Defaults.ConfinesDevices = true
	expect(t, "as srun, confined", lastTask(t, step), cuda+"=")
}

func TestStepsOnOtherCPUsGetOtherPorts(t *testing.T) {
	allocation := twoNodes()
	allocation.Nodes[0].Ports = "12000-12015"
	check(t, allocation, []example{
		{"", "-N2 -n4", "SLURM_STEP_RESV_PORTS=12000-12002"},
		{"", "-N1 -n1 --exact --cpu-bind=map_cpu:2", "SLURM_STEP_RESV_PORTS=12004-12005"},
	})
}

func TestAComponentHasItsOwnVariables(t *testing.T) {
	allocation := twoNodes()
	allocation.Nodes[1].HetGroup = 1
	const caller = "SLURM_JOB_ID_HET_GROUP_1=8 SLURM_JOB_NODELIST=n1 SLURM_JOB_NODELIST_HET_GROUP_0=n1 SLURM_JOB_NODELIST_HET_GROUP_1=n2 " +
		"SLURM_JOB_CPUS_PER_NODE_HET_GROUP_0=8 SLURM_JOB_CPUS_PER_NODE_HET_GROUP_1=6"
	check(t, allocation, []example{
		{caller, "--het-group=1", "SLURM_JOB_NODELIST=n2 SLURM_JOB_CPUS_PER_NODE=6"},
		{caller, "--het-group=0,1", "SLURM_JOB_NODELIST=n[1-2] SLURM_JOB_NUM_NODES=2 SLURM_JOB_CPUS_PER_NODE=8,6"},
	})
}
