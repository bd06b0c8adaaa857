package diagnosis

// This file merges the ranks' stacks. Ranks that wait in the same call spin through different insides of a library,
// so stacks are compared only down to the call that enters it.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/sys/text"
)

// Place is a stack, with the ranks that have it.
type Place struct {
	Ranks   []int
	Tasks   []int    // of each rank
	Nodes   []string // of each rank
	PID     int      // of the first process
	Program string
	Frames  []probe.Frame // outermost first
	Kernel  string        // the kernel's view, if there are no frames or the thread is held up there
	Kind    PlaceKind
	Suspect bool
	Remark  string // why it is a suspect, where samples tell

	processes int
	stack     probe.Stack // of the first one
}

// PlaceKind tells what a place stands for. Places are shown in this order.
type PlaceKind int

// The kinds of place.
const (
	MainThread PlaceKind = iota
	Late                 // the time limit left only the kernel's view
	PoolMember           // a forked copy of a worker
	Helper
	OtherThread
)

// Detail tells how much of a stack counts.
type Detail func([]probe.Frame) []probe.Frame

// Whole keeps every frame.
func Whole(frames []probe.Frame) []probe.Frame { return frames }

// Essential keeps the program's own calls, and the one by which it has entered MPI or the C library.
func Essential(frames []probe.Frame) []probe.Frame {
	frames = slices.Clone(frames[startOfProgram(frames):])
	if at := slices.IndexFunc(frames, probe.Frame.Communicates); at >= 0 {
		frames[at] = probe.Frame{Function: frames[at].Function, Module: frames[at].Module}
		if strings.HasPrefix(frames[at].Function, "PMPI") { // the same function as the one that the user called
			frames[at].Function = frames[at].Function[1:]
		}
		return slices.Compact(frames[:at+1])
	}
	own := len(frames)
	for own > 0 && inSystemLibrary(frames[own-1]) {
		own--
	}
	if own > 0 && own < len(frames) {
		called := strings.TrimLeft(strings.TrimPrefix(frames[own].Function, "__GI_"), "_") // glibc's own names for it
		frames = append(frames[:own], probe.Frame{Function: called, Module: frames[own].Module})
	}
	return slices.Compact(frames)
}

// startOfProgram skips what leads up to main, or to a thread's function.
func startOfProgram(frames []probe.Frame) (start int) {
	for index, frame := range frames {
		if frame.Function == "main" && !frame.Python {
			return index
		} else if (strings.HasPrefix(frame.Function, "__libc_start_") || frame.Function == "start_thread") && index+1 < len(frames) {
			start = index + 1
		}
	}
	return start
}

func inSystemLibrary(frame probe.Frame) bool {
	return slices.ContainsFunc([]string{"libc.so", "libc-", "libm.so", "libm-", "libpthread", "libgomp", "libomp", "libiomp", "linux-vdso", "[vdso"},
		func(prefix string) bool { return strings.HasPrefix(frame.Module, prefix) })
}

// Places merges the stacks of the survey's one step. The smallest group comes first.
func (s *Survey) Places(detail Detail) []Place {
	var all []Place
	roles := rolesIn(s)
	for _, rank := range s.Ranks {
		all = append(all, roles.placesOf(&rank, detail)...)
	}
	places := merge(all)
	if gone := s.gone(0); len(gone) > 0 && !s.hasWorkers() {
		places = append(places, Place{Ranks: gone, Tasks: gone, Kernel: noProcess, processes: len(gone)})
	}
	slices.SortStableFunc(places, func(a, b Place) int { return cmp.Or(int(a.Kind-b.Kind), compareSuspicion(&a, &b)) })
	workers := ofKind(places, MainThread)
	markSuspects(workers)
	if len(workers) == 1 { // all wait alike, perhaps for their pools
		markSuspects(ofKind(places, PoolMember))
	}
	return places
}

// ofKind returns a part of places that are sorted by kind.
func ofKind(places []Place, kind PlaceKind) []Place {
	start := func(kind PlaceKind) int {
		at, _ := slices.BinarySearchFunc(places, kind, func(p Place, kind PlaceKind) int { return int(p.Kind - kind) })
		return at
	}
	return places[start(kind):start(kind+1)]
}

func newPlace(rank *Rank, program probe.Program, stack probe.Stack, detail Detail) Place {
	place := Place{
		Ranks: []int{rank.Number}, Tasks: []int{rank.Task}, Nodes: []string{rank.Node}, PID: program.PID, Program: program.Name,
		Frames: detail(stack.Frames), processes: 1, stack: stack,
	}
	if len(place.Frames) == 0 || stack.State >= probe.DiskWait {
		place.Kernel = stack.Kernel
	}
	return place
}

// merge joins the places that have the same key. Each of them is of one process, and a rank's are together.
func merge(all []Place) (places []Place) {
	position := map[string]int{}
	for _, place := range all {
		key := place.key()
		if at, known := position[key]; known {
			places[at].add(&place)
		} else {
			position[key], places = len(places), append(places, place)
		}
	}
	return places
}

// key leaves out the line of a function that is running, which changes from moment to moment. Python's innermost
// line stays: it is all that tells one call of a C function from another.
func (p *Place) key() string {
	frames := slices.Clone(p.Frames)
	if last := len(frames) - 1; last >= 0 && !frames[last].Python {
		frames[last].Source = ""
	}
	return fmt.Sprint(p.Kind, p.Remark, p.Program, "\x00", p.Kernel, frames)
}

func (p *Place) add(other *Place) {
	p.processes++
	if last := len(p.Ranks) - 1; p.Ranks[last] != other.Ranks[0] || p.Tasks[last] != other.Tasks[0] {
		p.Ranks, p.Tasks, p.Nodes = append(p.Ranks, other.Ranks[0]), append(p.Tasks, other.Tasks[0]), append(p.Nodes, other.Nodes[0])
	}
	if last := len(p.Frames) - 1; last >= 0 && other.Frames[last] != p.Frames[last] {
		p.Frames[last].Source = ""
	}
}

func (p *Place) communicates() bool { return slices.ContainsFunc(p.Frames, probe.Frame.Communicates) }

// compareSuspicion breaks a tie between equally small groups: one that waits in MPI is waiting for the other.
func compareSuspicion(a, b *Place) int {
	waits := func(p *Place) int { return min(1, 1+slices.IndexFunc(p.Frames, probe.Frame.Communicates)) }
	return cmp.Or(a.processes-b.processes, waits(a)-waits(b))
}

// markSuspects marks the smallest groups, unless that is all of them. Ranks in MPI wait for others, so where most are
// in MPI, at whatever calls, only those outside it are marked.
func markSuspects(places []Place) {
	inside, outside := 0, 0
	for _, place := range places {
		if place.communicates() {
			inside += place.processes
		} else {
			outside += place.processes
		}
	}
	others := slices.IndexFunc(places, func(p Place) bool { return compareSuspicion(&p, &places[0]) != 0 })
	for index := range places {
		places[index].Suspect = index < others
		if outside > 0 && inside >= outside {
			places[index].Suspect = !places[index].communicates()
		}
	}
}

// Stacks words the places of the survey's one step, each with its innermost call first.
func (s *Survey) Stacks(places []Place) string {
	var out strings.Builder
	count := len(s.Ranks)
	if !s.hasWorkers() {
		count += len(s.gone(0))
	}
	fmt.Fprintf(&out, "step %d: %s in %s\n", s.Steps[0].ID, text.Count(count, "rank"), text.Count(len(ofKind(places, MainThread))+len(ofKind(places, Late)), "place"))
	if s.hasWorkers() && len(s.gone(0)) > 0 {
		fmt.Fprintf(&out, "%s %s\n", s.goneList(0), noProcess)
	}
	for index := range places {
		out.WriteString("\n" + places[index].heading() + "\n")
		for line := range strings.Lines(places[index].body()) {
			out.WriteString("    " + strings.TrimRight(line, " \n") + "\n")
		}
	}
	return out.String()
}

func (p *Place) heading() string {
	heading := rankList(slices.Compact(slices.Clone(p.Ranks))) // launchers that work apart repeat their ranks
	if len(p.Nodes) > 0 {
		heading += " on " + shorten(nodeList(p.Nodes), 60)
	}
	if p.Program != "" {
		heading += ": " + text.Printable(p.Program)
	}
	if p.processes == 1 && p.PID != 0 {
		heading += fmt.Sprintf(", pid %d", p.PID)
	} else if p.processes > len(p.Ranks) && p.Kind != OtherThread {
		heading += fmt.Sprintf(", %d processes", p.processes)
	}
	switch {
	case p.Suspect:
		heading += "   <- look here first" + p.Remark
	case p.Kind == PoolMember:
		heading += "   (forked by the rank)"
	case p.Kind == Helper:
		heading += "   (a helper)"
	case p.Kind == Late:
		heading += "   (no stack within the time limit)"
	case p.Kind == OtherThread:
		heading += "   (another thread)"
	}
	return heading
}

func (p *Place) body() (body string) {
	const longestName = 100 // C++ templates fill screens
	if p.Kernel != "" {
		body = text.Printable(p.Kernel) + "\n"
	}
	var rows [][]string
	for _, frame := range slices.Backward(p.Frames) {
		rows = append(rows, []string{fmt.Sprintf("%.*s", longestName, cmp.Or(frame.Function, "??")), cmp.Or(frame.Source, frame.Module)})
	}
	return body + text.Table(rows)
}
