// Package memory holds steps to their memory by sampling, since a user has no cgroup to make, and tells who ran out of it.
package memory

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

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
	s := w.watch(t.Tracker, t.Part.Plan.MemoryMB)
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
	counter *time.Timer

	killsBefore int // -1 until counted
	victims     map[int]bool
}

func (w *watcher) watch(tracker process.Tracker, limitMB int64) *watchedStep {
	s := &watchedStep{watcher: w, tracker: tracker, limitKB: max(limitMB*int64(cmp.Or(w.control.Percent, 100))/100, w.control.LeastMB) << 10, killsBefore: -1}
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
	s.victims, w.limited[tracker.Key] = map[int]bool{}, s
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
	found, _ := process.Census(func(key process.StepKey, rank int) bool {
		return limited[key] != nil && limited[key].tracker.Tracks(key, rank)
	})
	byStep := map[process.StepKey][]process.Process{}
	for _, member := range found {
		byStep[member.Step] = append(byStep[member.Step], member)
	}
	for key, members := range byStep {
		limited[key].enforce(members)
	}
	return true
}

// enforce kills the largest process, as the kernel would in a cgroup of the step's own.
func (s *watchedStep) enforce(members []process.Process) {
	var resident, charged, most int64
	for _, member := range members {
		resident += member.ResidentKB
	}
	if resident <= s.limitKB {
		return
	}
	var largest process.Process
	for _, member := range members {
		size := chargedKB(member.PID)
		charged += size
		if size > most {
			largest, most = member, size
		}
	}
	if charged > s.limitKB {
		s.mutex.Lock()
		s.victims[largest.Rank] = true
		s.mutex.Unlock()
		largest.Signal(unix.SIGKILL)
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
