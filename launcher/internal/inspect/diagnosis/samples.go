package diagnosis

// This file finds the slow rank. It shows in no single stack, but over many samples it is at work while the others wait.

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"glaunch/launcher/internal/inspect/probe"
)

// series is where one worker was, sample by sample.
type series struct {
	places []Place
	atWork int
	slow   bool
}

func (s *series) share() float64 { return float64(s.atWork) / float64(len(s.places)) }

// Sample looks several times, or until the step has ended. It returns the last survey, and each worker's most frequent place.
func Sample(look func() *Survey, samples int, detail Detail) (*Survey, []Place) {
	surveys := []*Survey{look()}
	if samples == 1 {
		return surveys[0], surveys[0].Places(detail)
	}
	// A node that does not answer would cost its whole time limit in every sample.
	for len(surveys) < samples && surveys[len(surveys)-1].Unanswered == 0 {
		time.Sleep(20*time.Millisecond + rand.N(100*time.Millisecond)) // an even beat could follow the program's own
		survey := look()
		if len(survey.Ranks) == 0 && survey.Unanswered == 0 {
			break
		}
		surveys = append(surveys, survey)
	}
	last := surveys[len(surveys)-1]
	if len(surveys) < samples {
		last.Notes = append(last.Notes, fmt.Sprintf("only %d of the %d samples were taken", len(surveys), samples))
	}
	workers := follow(surveys, detail)
	if len(workers) == 0 { // no stack came within the time limit
		return last, last.Places(detail)
	}
	return last, usualPlaces(workers)
}

// follow sorts the workers' places by process.
func follow(surveys []*Survey, detail Detail) (workers []*series) {
	type identity struct {
		node string
		pid  int
	}
	roles, byProcess := rolesIn(surveys...), map[identity]*series{}
	for _, survey := range surveys {
		for _, rank := range survey.Ranks {
			for _, place := range roles.placesOf(&rank, detail) {
				if place.Kind != MainThread {
					continue
				}
				id := identity{rank.Node, place.PID}
				if byProcess[id] == nil {
					byProcess[id] = &series{}
					workers = append(workers, byProcess[id])
				}
				byProcess[id].places = append(byProcess[id].places, place)
			}
		}
	}
	slices.SortStableFunc(workers, func(a, b *series) int { return a.places[0].Ranks[0] - b.places[0].Ranks[0] })
	return workers
}

func usualPlaces(workers []*series) []Place {
	var all []Place
	for _, worker := range workers {
		all = append(all, worker.places...)
	}
	waits := waitingRule(all)
	for _, worker := range workers {
		worker.atWork = len(where(worker.places, func(p Place) bool { return !waits(p) }))
	}
	usualShare := markSlow(workers)
	places := merge(each(workers, func(worker *series) Place {
		if !worker.slow {
			return mostFrequent(worker.places)
		}
		place := mostFrequent(where(worker.places, func(p Place) bool { return !waits(p) }))
		place.Suspect = true
		place.Remark = fmt.Sprintf(": at work in %.0f%% of the samples, and the others in %.0f%%", 100*worker.share(), 100*usualShare)
		return place
	}))
	slices.SortStableFunc(places, func(a, b Place) int { return compareSuspicion(&a, &b) })
	return slices.Concat(where(places, func(p Place) bool { return p.Suspect }), where(places, func(p Place) bool { return !p.Suspect }))
}

// waitingRule tells what waiting looks like in this program: a call of MPI's or the like. Without those, it is the one
// place where ranks are most often blocked, or else asleep, or else found at all.
func waitingRule(all []Place) func(Place) bool {
	communicates := func(p Place) bool { return p.communicates() }
	if slices.ContainsFunc(all, communicates) {
		return communicates
	}
	asleep := where(all, func(p Place) bool { return p.stack.State == probe.Sleeping })
	blocked := where(asleep, func(p Place) bool { return !p.stack.Timer })
	kinds := [][]Place{blocked, asleep, all}
	usual := mostFrequent(kinds[slices.IndexFunc(kinds, func(kind []Place) bool { return 5*len(kind) >= len(all) })])
	key := usual.key()
	return func(p Place) bool { return p.key() == key }
}

// markSlow marks the workers that are at work far more often than the others, and more so than chance would explain.
// It returns the others' share of samples at work.
func markSlow(workers []*series) (usual float64) {
	const leastShare, leastLead, falseAlarms = 0.6, 0.3, 0.001
	shares := slices.Sorted(slices.Values(each(workers, (*series).share)))
	threshold := max(leastShare, shares[(len(shares)-1)/2]+leastLead)
	atWork, samples := 0, 0
	for _, worker := range workers {
		if worker.share() < threshold {
			atWork, samples = atWork+worker.atWork, samples+len(worker.places)
		}
	}
	chance := (float64(atWork) + 1) / (float64(samples) + 2)
	for _, worker := range workers {
		worker.slow = worker.share() >= threshold && float64(len(workers))*atLeast(worker.atWork, len(worker.places), chance) < falseAlarms
	}
	return float64(atWork) / float64(samples)
}

// atLeast is the probability of so many hits or more in the tries.
func atLeast(hits, tries int, chance float64) (sum float64) {
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	for ; hits <= tries; hits++ {
		ways := logFactorial(tries) - logFactorial(hits) - logFactorial(tries-hits)
		sum += math.Exp(ways + float64(hits)*math.Log(chance) + float64(tries-hits)*math.Log1p(-chance))
	}
	return sum
}

func mostFrequent(places []Place) Place {
	counts, best, most := map[string]int{}, 0, 0
	for index := range places {
		key := places[index].key()
		counts[key]++
		if counts[key] > most {
			best, most = index, counts[key]
		}
	}
	return places[best]
}

func where[T any](values []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(values), func(value T) bool { return !wanted(value) })
}
