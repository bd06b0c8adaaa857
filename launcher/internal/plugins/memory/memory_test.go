package memory

import (
	"testing"
	"testing/fstest"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/sys/process"
)

func files(pairs ...string) fstest.MapFS {
	root := fstest.MapFS{}
	for index := 0; index < len(pairs); index += 2 {
		root[pairs[index]] = &fstest.MapFile{Data: []byte(pairs[index+1])}
	}
	return root
}

func TestOnlySlurmsOwnCgroupsCount(t *testing.T) {
	const v1, v2 = "sys/fs/cgroup/memory/slurm/uid_1/job_7", "sys/fs/cgroup/slurmstepd.scope/job_7"
	for name, c := range map[string]struct {
		root     fstest.MapFS
		confined bool
		kills    int
	}{
		"version 2": {files("proc/self/cgroup", "0::/slurmstepd.scope/job_7/step_0/user/task_0\n", v2+"/memory.max", "1000\n",
			v2+"/step_0/user/memory.max", "max\n", v2+"/step_0/user/memory.events", "oom 9\noom_kill 2\noom_group_kill 0\n"), true, 2},
		"version 1": {files("proc/self/cgroup", "4:memory:/slurm/uid_1/job_7/step_0\n0::/\n", v1+"/step_0/memory.limit_in_bytes", "1000\n",
			v1+"/step_0/memory.oom_control", "oom_kill_disable 0\noom_kill 3\n"), true, 3},
		"no limit":             {files("proc/self/cgroup", "0::/slurmstepd.scope/job_7/step_0\n", v2+"/memory.max", "max\n"), false, 0},
		"the cgroup of slurmd": {files("proc/self/cgroup", "0::/slurmd.service\n", "sys/fs/cgroup/slurmd.service/memory.events", "oom_kill 5\n"), false, -1},
	} {
		control, kills := slurmControl(c.root, &slurm.Site{}), -1
		if control.Kills != nil {
			kills = control.Kills()
		}
		if control.Confined != c.confined || kills != c.kills {
			t.Errorf("%s: confined %v, %d kills", name, control.Confined, kills)
		}
	}
}

func TestOneKillExplainsOneDeath(t *testing.T) {
	root := files("proc/self/cgroup", "0::/user\n", "sys/fs/cgroup/user/memory.events", "oom_kill 4\n")
	watch := &watcher{control: ownControl(root)}
	var steps [2]*watchedStep
	for index := range steps {
		steps[index] = &watchedStep{watcher: watch, tracker: process.Tracker{Key: process.NewStepKey()}}
		steps[index].countKills()
	}
	if steps[0].claimKill() {
		t.Error("a kill from before the step was blamed")
	}
	root["sys/fs/cgroup/user/memory.events"].Data = []byte("oom_kill 5\n")
	if !steps[0].claimKill() || steps[1].claimKill() {
		t.Error("the kill should go to the first death alone")
	}
}

func TestAKilledChildIsPutDownToATaskThatWasLargeEnough(t *testing.T) {
	count, living := 0, func() int64 { return 200 }
	step := &watchedStep{watcher: &watcher{control: control{Kills: func() int { return count }, Exclusive: true}}}
	if step.lostChild(900, living) {
		t.Error("a plain failure was taken for a kill")
	}
	count++
	if step.lostChild(100, living) || !step.lostChild(900, living) || step.lostChild(900, living) {
		t.Error("the kill should go to the large task, once")
	}
	count++
	step.control.Exclusive = false
	if step.lostChild(900, living) {
		t.Error("a kill among others' processes was claimed")
	}
}

func TestNearTheJobsLimitTheStepMostOverItsShareEnds(t *testing.T) {
	job := &engine.Node{CPUs: idset.Range(0, 3), MemoryMB: 1000}
	onOneCPU := func(booked, limit int64) *watchedStep {
		return &watchedStep{shareKB: shareMB(&engine.NodePlan{Holding: engine.Holding{CPUs: idset.Of(0), MemoryMB: booked}, MemoryLimitMB: limit}, job)}
	}
	sharing, other, asking := onOneCPU(0, 1000), onOneCPU(0, 0), onOneCPU(700, 700)
	for _, c := range []struct {
		used map[*watchedStep]int64
		want *watchedStep
	}{
		{map[*watchedStep]int64{sharing: 700, other: 200}, nil},
		{map[*watchedStep]int64{sharing: 400, other: 560}, other},
		{map[*watchedStep]int64{sharing: 300, asking: 660}, sharing},
		{map[*watchedStep]int64{sharing: 250, other: 10, asking: 700}, nil},
	} {
		if got := mostOverItsShare(c.used, 950); got != c.want {
			t.Errorf("of %v, got %p, want %p", c.used, got, c.want)
		}
	}
}
