// Package memory holds steps to their memory by sampling, since a user has no cgroup to make, and tells who ran out of it.
package memory

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

const (
	samplePause = 250 * time.Millisecond
	// sampleShare keeps the sampling to that part of one core, however many processes the node has.
	sampleShare = 100
	// countDelay puts the first count of kills off, since it costs more than a short step's whole launch.
	countDelay = 10 * time.Millisecond
	// nearPercent of the job's memory is where several steps together must give way, before Slurm or the kernel picks a victim.
	nearPercent = 95
)

// Node is the whole plugin: the launcher needs only the mark on a task's exit.
func Node(host *node.Host) node.Plugin {
	w := &watcher{control: ownControl(os.DirFS("/"))}
	if host.Site != nil {
		w.control = slurmControl(os.DirFS("/"), host.Site)
	}
	return node.Plugin{Name: "memory", Prepare: w.prepare}
}

func (w *watcher) prepare(t *node.Tasks) (*node.Hooks, error) {
	s := w.watch(t)
	return &node.Hooks{
		BeforeFork: func(fork *node.Fork) error {
			fork.Command.OOMScore = w.control.taskScore()
			return nil
		},
		OnExit: func(fork *node.Fork, exit *protocol.TaskExit) {
			killedByOthers := fork.PID != 0 && process.ShellStatus(exit.Status) == 128+int(unix.SIGKILL) && t.Ending() != unix.SIGKILL
			exit.OutOfMemory = s.outgrew(exit.Rank) || killedByOthers && s.claimKill() || exit.Status != 0 && s.lostChild(exit.PeakMemoryKB, largestLivingKB)
		},
		OnEnd: s.stop,
	}, nil
}

// watcher looks at all limited steps in one pass.
type watcher struct {
	control control

	mutex    sync.Mutex
	limited  map[process.StepKey]*watchedStep
	sampling bool
	claimed  int // the kills up to this count have been put down to someone
}

type watchedStep struct {
	*watcher
	tracker process.Tracker
	limitKB int64
	shareKB int64 // of jobKB, which all steps on the node have together
	jobKB   int64
	end     func(usedKB int64)
	counter *time.Timer

	killsBefore int // -1 until counted
	victims     map[int]bool
}

func (c control) allowedKB(askedMB int64) int64 {
	return max(askedMB*int64(cmp.Or(c.Percent, 100))/100, c.LeastMB) << 10
}

// shareMB is what a step asked for, or if that is all that the job has, a part in proportion to its CPUs.
func shareMB(plan *engine.NodePlan, job *engine.Node) int64 {
	if plan.MemoryMB > 0 || 0 < plan.MemoryLimitMB && plan.MemoryLimitMB < job.MemoryMB {
		return plan.MemoryLimitMB
	}
	return job.MemoryMB * int64(plan.CPUs.Len()) / int64(max(job.CPUs.Len(), 1))
}

func (w *watcher) watch(t *node.Tasks) *watchedStep {
	plan, jobMB := &t.Part.Plan, t.Hardware.MemoryMB
	limitMB := cmp.Or(plan.MemoryLimitMB, jobMB)
	s := &watchedStep{
		watcher: w, tracker: t.Tracker, killsBefore: -1,
		limitKB: w.control.allowedKB(limitMB), shareKB: w.control.allowedKB(shareMB(plan, t.Hardware)), jobKB: w.control.allowedKB(jobMB),
	}
	s.end = func(usedKB int64) {
		t.Fail(1, fmt.Sprintf("the job is running out of its %d MB, and step %d (%s) is the most over its share, with %d of %d MB; give steps their own --mem, or the job more",
			jobMB, t.Step.ID, t.Step.Name, usedKB>>10, s.shareKB>>10))
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.control.Kills != nil {
		s.counter = time.AfterFunc(countDelay, s.countKills)
	}
	if !w.control.Confined || limitMB == 0 {
		return s
	}
	if !w.sampling {
		w.sampling, w.limited = true, map[process.StepKey]*watchedStep{}
		go w.sampleWhileNeeded()
	}
	s.victims, w.limited[t.Tracker.Key] = map[int]bool{}, s
	return s
}

func (s *watchedStep) stop() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.limited, s.tracker.Key)
	if s.counter != nil {
		s.counter.Stop()
	}
}

func (s *watchedStep) countKills() {
	count := s.control.Kills()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.killsBefore = count
}

// claimKill tells whether the kernel has killed for memory since the step began. One kill explains one death.
func (s *watchedStep) claimKill() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	explained := max(s.claimed, s.killsBefore)
	if s.killsBefore < 0 || s.control.Kills() <= explained {
		return false
	}
	s.claimed = explained + 1
	return true
}

// outgrew tells whether a process of the rank was killed for the step's limit.
func (s *watchedStep) outgrew(rank int) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.victims[rank]
}

func (w *watcher) sampleWhileNeeded() {
	for pause := samplePause; ; {
		time.Sleep(pause)
		began := time.Now()
		if !w.sample() {
			return
		}
		pause = min(max(samplePause, sampleShare*time.Since(began)), 8*samplePause)
	}
}

func (w *watcher) sample() (needed bool) {
	w.mutex.Lock()
	limited := maps.Clone(w.limited)
	w.sampling = len(limited) > 0
	w.mutex.Unlock()
	if len(limited) == 0 {
		return false
	}
	found, _ := process.Scan(func(key process.StepKey, rank int) bool {
		return limited[key] != nil && limited[key].tracker.Tracks(key, rank)
	})
	byStep := map[*watchedStep][]process.Process{}
	var residentKB, jobKB int64
	for _, member := range found {
		step := limited[member.Step]
		byStep[step], residentKB, jobKB = append(byStep[step], member), residentKB+member.ResidentKB, step.jobKB
	}
	nearKB := jobKB * nearPercent / 100
	crowded := len(byStep) > 1 && 0 < nearKB && nearKB < residentKB
	usedKB := map[*watchedStep]int64{}
	for step, members := range byStep {
		if crowded || sumResident(members) > step.limitKB {
			usedKB[step] = step.enforce(members)
		}
	}
	if victim := mostOverItsShare(usedKB, nearKB); crowded && victim != nil {
		victim.blame(byStep[victim])
		victim.end(usedKB[victim])
	}
	return true
}

func sumResident(members []process.Process) (totalKB int64) {
	for _, member := range members {
		totalKB += member.ResidentKB
	}
	return totalKB
}

// mostOverItsShare returns nil if the steps together stay below nearKB, or each within its share.
func mostOverItsShare(usedKB map[*watchedStep]int64, nearKB int64) (victim *watchedStep) {
	var total, most int64
	for step, used := range usedKB {
		total += used
		if used-step.shareKB > most {
			victim, most = step, used-step.shareKB
		}
	}
	if total <= nearKB {
		return nil
	}
	return victim
}

// enforce kills the largest process of a step beyond its limit, as the kernel would in a cgroup of the step's own. It returns what the step still uses.
func (s *watchedStep) enforce(members []process.Process) (usedKB int64) {
	var most int64
	var largest process.Process
	for _, member := range members {
		size := chargedKB(member.PID)
		usedKB += size
		if size > most {
			largest, most = member, size
		}
	}
	if usedKB <= s.limitKB {
		return usedKB
	}
	s.blame([]process.Process{largest})
	largest.Signal(unix.SIGKILL)
	return usedKB - most
}

func (s *watchedStep) blame(killed []process.Process) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, member := range killed {
		s.victims[member.Rank] = true
	}
}

// chargedKB leaves out cached files, which the kernel would take back, and counts a shared page once among its users.
func chargedKB(pid int) int64 {
	table, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/smaps_rollup")
	if !bytes.Contains(table, []byte("Pss_Anon:")) { // before Linux 5.3
		return min(process.NumberAfter("Pss:", table), process.NumberAfter("Anonymous:", table))
	}
	return process.NumberAfter("Pss_Anon:", table) + process.NumberAfter("Pss_Shmem:", table)
}
