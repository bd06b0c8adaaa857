// Telling live members from dead ones.

package share

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"glaunch/launcher/internal/sys/process"
)

// Timing is the same for all members.
type Timing struct {
	Beat time.Duration // between two signs of life
	// Patience is how many looks, a Beat apart, find no new sign before a member counts as dead. Counting
	// looks and not seconds keeps a file system that stalls for everybody from making all look dead.
	Patience int
}

// mostWatched bounds the members that one looks after: those that follow it in the state, in a ring.
const mostWatched = 16

// Process identifies a member to others on its host.
type Process struct {
	Space string // the boot, process namespace and user within which PID has a meaning; empty if unknown
	PID   int
	Born  time.Duration
}

func ownProcess() Process {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, namespaceErr := os.Readlink("/proc/self/ns/pid")
	stat, found := process.ReadStat("/proc/self/stat")
	if bootErr != nil || namespaceErr != nil || !found {
		return Process{}
	}
	return Process{fmt.Sprintf("%.36s %s %d", boot, namespace, os.Geteuid()), stat.PID, stat.Born}
}

func (p Process) isBeside(other Process) bool { return p.Space != "" && p.Space == other.Space }

func (p Process) isAlive() bool {
	stat, alive := process.ReadStat("/proc/" + strconv.Itoa(p.PID) + "/stat")
	return alive && stat.Born == p.Born
}

// Living returns the members that give a sign of life within three beats, and changes nothing.
func Living(dir string, timing Timing) (living []Member, err error) {
	onlooker := newMembership(dir, timing)
	if err := onlooker.versions.load(); err != nil && !IsGone(err) {
		return nil, err
	}
	unknown, until := onlooker.versions.state.Members, time.Now().Add(3*timing.Beat)
	for {
		unknown = slices.DeleteFunc(unknown, func(m Member) bool {
			alive, _ := onlooker.look(m)
			if alive {
				living = append(living, m)
			}
			return alive || m.Process.isBeside(onlooker.process)
		})
		if len(unknown) == 0 || time.Now().After(until) {
			return living, nil
		}
		time.Sleep(timing.Beat / 10)
	}
}

func (s *Membership) beatFile(name string) string { return filepath.Join(s.dir, name+".beat") }

func writeSign(path, sign string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666) // overwritten in place, which works on a full disk
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, sign)
	return errors.Join(err, file.Close())
}

// beat writes a rising count.
func (s *Membership) beat() {
	for count := 0; count == 0 || s.pause(); count++ {
		err := writeSign(s.beatFile(s.Name), strconv.Itoa(count))
		if err == nil {
			s.missedBeats.Store(0)
		}
	}
}

// fence gives up well before members on other hosts would take over. It counts pauses, so the time of a stop is only one.
func (s *Membership) fence() {
	for s.pause() {
		missed := s.missedBeats.Add(1)
		if int(missed) >= s.timing.Patience*3/4 && s.hasDistantPeers.Load() {
			s.expel(ErrExpelled)
		}
	}
}

func (s *Membership) pause() (goOn bool) {
	select {
	case <-time.After(s.timing.Beat):
		return true
	case <-s.active.Done():
		return false
	}
}

func (s *Membership) watch() {
	for s.pause() {
		// A failure here is tried again, and shows in the member's own changes.
		_ = s.Update(func(state *State, _ *Member) error {
			before := len(state.Members)
			s.removeDead(state)
			if len(state.Members) == before {
				return ErrUnchanged
			}
			return nil
		})
	}
}

// pulse is what has been seen of another member.
type pulse struct {
	sign   string
	looked time.Time
	misses int
	alive  bool // it has given a sign while it was watched
}

// removeDead looks after some of the members, and reports whether any of those is known to be alive.
func (s *Membership) removeDead(state *State) (anyAlive bool) {
	own := slices.IndexFunc(state.Members, func(m Member) bool { return m.Name == s.Name })
	others := slices.Concat(state.Members[own+1:], state.Members[:max(own, 0)])
	s.hasDistantPeers.Store(slices.ContainsFunc(others, func(m Member) bool { return !m.Process.isBeside(s.process) }))
	for _, other := range others[:min(len(others), mostWatched)] {
		alive, dead := s.look(other)
		anyAlive = anyAlive || alive
		if dead {
			state.Remove(other.Name)
			state.Lost = slices.Concat(state.Lost, other.Claims)
		}
	}
	return anyAlive
}

func (s *Membership) look(other Member) (alive, dead bool) {
	p := s.watched[other.Name]
	if p == nil {
		p = &pulse{}
		s.watched[other.Name] = p
	}
	patience := s.timing.Patience
	if other.Process.isBeside(s.process) {
		if other.Process.isAlive() { // even if it is stopped, since its items are not
			return true, false
		}
		patience = 1 // for its items to be killed
	}
	sign, err := os.ReadFile(s.beatFile(other.Name))
	switch {
	case err != nil && !IsGone(err):
	case p.looked.IsZero() || string(sign) != p.sign:
		*p = pulse{sign: string(sign), looked: time.Now(), alive: !p.looked.IsZero()}
	case time.Since(p.looked) >= s.timing.Beat:
		p.looked, p.misses = time.Now(), p.misses+1
	}
	return p.alive && p.misses == 0, p.misses >= patience
}
