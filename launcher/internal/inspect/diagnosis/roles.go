package diagnosis

// This file decides which of a rank's processes are its workers. A node can only guess that, but the whole step shows
// it: workers call MPI, and run on every rank, while a logger may run on one.

import (
	"slices"

	"glaunch/launcher/internal/inspect/probe"
)

// roles is what the step shows of each role that its processes have.
type roles struct {
	communicates map[string]bool
	ranks        map[string]int // that have a process in the role
}

func rolesIn(surveys ...*Survey) roles {
	r := roles{map[string]bool{}, map[string]int{}}
	for _, survey := range surveys {
		for _, rank := range survey.Ranks {
			counted := map[string]bool{}
			for _, program := range rank.Programs {
				r.communicates[program.Role] = r.communicates[program.Role] || program.Communicates()
				if !counted[program.Role] {
					counted[program.Role] = true
					r.ranks[program.Role]++
				}
			}
		}
	}
	return r
}

// workerRole keeps to the node's order where the step shows nothing better.
func (r roles) workerRole(programs []probe.Program) string {
	if at := slices.IndexFunc(programs, func(p probe.Program) bool { return r.communicates[p.Role] }); at >= 0 {
		return programs[at].Role
	}
	best := programs[0].Role
	for _, program := range programs {
		if len(program.Stacks) > 0 && r.ranks[program.Role] > r.ranks[best] {
			best = program.Role
		}
	}
	return best
}

// placesOf returns a place for each of a rank's stacks. Helpers are left out where the workers are beyond doubt.
func (r roles) placesOf(rank *Rank, detail Detail) (places []Place) {
	if len(rank.Programs) == 0 {
		return nil
	}
	worker := r.workerRole(rank.Programs)
	for _, program := range rank.Programs {
		if program.Role != worker && r.communicates[worker] {
			continue
		}
		for thread, stack := range program.Stacks {
			place := newPlace(rank, program, stack, detail)
			switch {
			case thread > 0:
				place.Kind = OtherThread
			case program.Role != worker && program.Forked && !stack.Late && isInPool(program, rank.Programs):
				place.Kind = PoolMember
			case program.Role != worker:
				place.Kind = Helper
			case stack.Late:
				place.Kind = Late
			}
			places = append(places, place)
		}
	}
	return places
}

func isInPool(program probe.Program, all []probe.Program) bool {
	return slices.ContainsFunc(all, func(other probe.Program) bool { return other.Role == program.Role && other.PID != program.PID })
}
