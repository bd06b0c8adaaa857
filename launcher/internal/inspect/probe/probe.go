// Package probe looks at a step's processes on one node: what they use, and where they are.
// Nothing in it runs until somebody asks.
package probe

import (
	"slices"
	"time"

	"glaunch/engine/idset"
	"glaunch/launcher/internal/sys/process"
)

// Request asks a node about the ranks of some steps.
type Request struct {
	// Node picks the ranks of one node, since the nodes of a rehearsal share a kernel. Empty picks all.
	Node  string
	Steps []process.StepKey
	GPUs  bool // ask the driver how busy the ranks' GPUs are
	Peaks bool // read each rank's PeakMemoryKB too
	// Workers lists a task's workers in its place, if they have a RANK of their own.
	Workers bool

	// StackLimit, unless 0, asks for each rank's stack and bounds the time for all of them.
	StackLimit time.Duration
	AllThreads bool
}

// Reply is a node's answer.
type Reply struct {
	Ranks []Rank
	Notes []string // what would make the answer better, such as a tool to install
}

// Rank is one task, or one worker in it, together with its descendants.
type Rank struct {
	Step   int // a position in Request.Steps
	Task   int
	Number int // Task, or the worker's own RANK
	Node   string
	PID    int // of the task or worker itself

	State        State // of its most active thread
	CPUTime      time.Duration
	Born, Seen   time.Duration // when the task started and when CPUTime was read, since the node's boot
	MemoryKB     int64         // resident
	PeakMemoryKB int64         // the sum of its living processes' peaks
	Threads      int
	CPUs         idset.Set // where any of its threads may run
	GPUs         []GPU

	Programs []Program // if stacks were asked for; the likeliest to do the rank's work comes first
}

// Program is one of a rank's processes, other than a wrapper.
type Program struct {
	Name   string
	PID    int
	Role   string  // the same for the processes of all ranks that run the same code
	Forked bool    // a copy of its parent
	Stacks []Stack // the main thread's comes first
}

// Communicates tells whether its main thread is in a call in which a rank waits for others.
func (p Program) Communicates() bool {
	return len(p.Stacks) > 0 && slices.ContainsFunc(p.Stacks[0].Frames, Frame.Communicates)
}

// State is what a thread does, as the kernel sees it. A later one outweighs an earlier one within a rank.
type State int

// The states.
const (
	Sleeping State = iota
	Running
	DiskWait // uninterruptible, as in a file system or a driver
	Stopped
)

func (s State) String() string {
	return [...]string{"sleeping", "running", "disk-wait", "stopped"}[s]
}

// GPU is a device that a rank can see. Its figures are the whole device's, whoever uses it.
type GPU struct {
	ID       string // as in the vendor's visibility variable
	Measured bool
	Percent  int
	MemoryKB int64
}

// Stack is one thread's calls, outermost first.
type Stack struct {
	Frames []Frame
	State  State
	// Kernel tells what the kernel knows of the thread. It stands in where there are no frames.
	Kernel string
	Timer  bool // it sleeps for a set time, and so waits for nobody
	Late   bool // the time limit came before its turn
}

// Frame is one call. Any of its parts can be unknown.
type Frame struct {
	Function string
	Module   string // the program's or library's file name
	Source   string // FILE:LINE
	Python   bool
}

// Answer looks at this node. It leaves the stacks to the tasks' parent, if that is a launcher which serves requests.
func Answer(supervisor *process.Supervisor, request Request) Reply {
	families := familiesIn(request.Steps)
	if request.StackLimit > 0 && len(families) > 0 {
		if reply, err := askLauncher(families[0].members[0].Parent, request); err == nil {
			return reply
		}
	}
	return answerFor(supervisor, request, families, func() bool { return false })
}

func answerFor(supervisor *process.Supervisor, request Request, families []family, askerLeft func() bool) (reply Reply) {
	var picked []family
	var environ []byte
	for _, task := range families {
		environ = readEnvironment(task.members[0].PID, environ)
		identity, belongs := task.identify(request.Node, environ)
		if !belongs {
			continue
		}
		var parts []family
		if request.Workers {
			parts = task.workers()
		}
		if len(parts) == 0 {
			parts = []family{task}
		}
		for _, part := range parts {
			if part.members[0].PID != task.members[0].PID { // a launcher may give each worker its own GPU
				environ = readEnvironment(part.members[0].PID, environ)
			}
			rank := part.describe(identity, environ)
			if request.Peaks {
				rank.PeakMemoryKB = part.peakMemoryKB()
			}
			picked, reply.Ranks = append(picked, part), append(reply.Ranks, rank)
		}
	}
	if request.GPUs {
		measureGPUs(supervisor, reply.Ranks)
	}
	if request.StackLimit > 0 {
		reply.Notes = takeStacks(supervisor, request, picked, reply.Ranks, askerLeft)
	}
	return reply
}
