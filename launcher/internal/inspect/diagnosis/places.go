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
	Nodes   []string // of each rank
	PID     int      // of the first rank
	Program string
	Frames  []probe.Frame // outermost first
	Kernel  string        // the kernel's view, if there are no frames or the thread is held up there
	Kind    PlaceKind
	Suspect bool
}

// PlaceKind tells what a place stands for. Places are shown in this order.
type PlaceKind int

// The kinds of place.
const (
	MainThread PlaceKind = iota
	Late                 // the time limit left only the kernel's view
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
func (s *Survey) Places(detail Detail) (places []Place) {
	position := map[string]int{}
	for _, rank := range s.Ranks {
		for thread, stack := range rank.Stacks {
			place := newPlace(&rank, thread, stack, detail)
			key := place.key()
			if _, known := position[key]; !known {
				position[key], places = len(places), append(places, place)
			}
			places[position[key]].add(&rank, place.Frames)
		}
	}
	if gone := s.gone(0); len(gone) > 0 {
		places = append(places, Place{Ranks: gone, Kernel: noProcess})
	}
	slices.SortStableFunc(places, func(a, b Place) int { return cmp.Or(int(a.Kind-b.Kind), compareSuspicion(&a, &b)) })
	markSuspects(places)
	return places
}

func newPlace(rank *Rank, thread int, stack probe.Stack, detail Detail) Place {
	place := Place{PID: rank.ProgramPID, Program: rank.Program, Frames: detail(stack.Frames)}
	if len(place.Frames) == 0 || stack.State >= probe.DiskWait {
		place.Kernel = stack.Kernel
	}
	if thread > 0 {
		place.Kind = OtherThread
	} else if stack.Late {
		place.Kind = Late
	}
	return place
}

// key leaves out the line of a function that is running, which changes from moment to moment. Python's innermost
// line stays: it is all that tells one call of a C function from another.
func (p *Place) key() string {
	frames := slices.Clone(p.Frames)
	if last := len(frames) - 1; last >= 0 && !frames[last].Python {
		frames[last].Source = ""
	}
	return fmt.Sprint(p.Kind, p.Program, "\x00", p.Kernel, frames)
}

func (p *Place) add(rank *Rank, frames []probe.Frame) {
	if count := len(p.Ranks); count == 0 || p.Ranks[count-1] != rank.Number {
		p.Ranks, p.Nodes = append(p.Ranks, rank.Number), append(p.Nodes, rank.Node)
	}
	if last := len(frames) - 1; last >= 0 && frames[last] != p.Frames[last] {
		p.Frames[last].Source = ""
	}
}

// compareSuspicion breaks a tie between equally small groups: one that waits in MPI is waiting for the other.
func compareSuspicion(a, b *Place) int {
	waits := func(p *Place) int { return min(1, 1+slices.IndexFunc(p.Frames, probe.Frame.Communicates)) }
	return cmp.Or(len(a.Ranks)-len(b.Ranks), waits(a)-waits(b))
}

// markSuspects marks the smallest groups, unless that is all of them.
func markSuspects(places []Place) {
	others := slices.IndexFunc(places, func(p Place) bool { return p.Kind != MainThread || compareSuspicion(&p, &places[0]) != 0 })
	if others > 0 && places[others].Kind == MainThread {
		for index := range others {
			places[index].Suspect = true
		}
	}
}

// Stacks words the places of the survey's one step, each with its innermost call first.
func (s *Survey) Stacks(detail Detail) string {
	places := s.Places(detail)
	var out strings.Builder
	main := len(slices.DeleteFunc(slices.Clone(places), func(p Place) bool { return p.Kind == OtherThread }))
	fmt.Fprintf(&out, "step %d: %s in %s\n", s.Steps[0].ID, text.Count(len(s.Ranks)+len(s.gone(0)), "rank"), text.Count(main, "place"))
	for index := range places {
		out.WriteString("\n" + places[index].heading() + "\n")
		for line := range strings.Lines(places[index].body()) {
			out.WriteString("    " + strings.TrimRight(line, " \n") + "\n")
		}
	}
	return out.String()
}

func (p *Place) heading() string {
	heading := rankList(p.Ranks)
	if len(p.Nodes) > 0 {
		heading += " on " + shorten(nodeList(p.Nodes), 60)
	}
	if p.Program != "" {
		heading += ": " + text.Printable(p.Program)
	}
	if len(p.Ranks) == 1 && p.PID != 0 {
		heading += fmt.Sprintf(", pid %d", p.PID)
	}
	switch {
	case p.Suspect:
		heading += "   <- look here first"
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
